import type { Guest } from "../../driver.ts";
import type { Launcher } from "../container/launcher.ts";
import { isGone, KubernetesApi } from "./api.ts";
import type { ClusterAccess } from "./cluster-access.ts";
import { PodExec } from "./pod-exec.ts";
import { VERIFY_AND_RUN } from "./pod-scripts.ts";
import { additionsTo, type PodOptions, type PodSpec, podSpec } from "./pod-spec.ts";
import { cannotStart, podStarted } from "./pod-start.ts";
import { ReplicaLease } from "./replica-lease.ts";

const LEASE_SECONDS = 60;
const DELETE_AGAIN_MS = 30_000;

export interface KubernetesOptions extends PodOptions {
  cluster(): Promise<ClusterAccess>;
  /** How long a Pod may take to be placed, pulled and started. */
  startSeconds: number;
  /** How long the Pods of a silent process are left alone. */
  leaseSeconds?: number;
}

/** Runs each container in a Pod of its own. */
export class KubernetesLauncher implements Launcher {
  private connected?: { api: KubernetesApi; lease: ReplicaLease };

  constructor(private readonly options: KubernetesOptions) {}

  async check(): Promise<void> {
    await this.removeLeftovers();
  }

  async launch(command: string[]): Promise<Guest> {
    const { api, lease } = await this.connect();
    const pod = podSpec(this.options, await lease.ownerReference());
    const { name } = pod.metadata;
    const remove = (): Promise<void> => deletePod(api, name);
    try {
      const added = additionsTo(pod.spec, (await api.call<{ spec: PodSpec }>("POST", "pods", "", pod)).spec);
      if (added.length > 0) {
        throw cannotStart(
          `The cluster added ${added.join(", ")} to its Pod. Exempt the namespace ${api.namespace} from injection.`,
        );
      }
      const image = await podStarted(api, name, this.options.startSeconds);
      const exec = await PodExec.open(api, name, ["bash", "-c", VERIFY_AND_RUN, "bash", ...command]);
      const removed = exec.closed.then(remove);
      return {
        image,
        stdin: exec.stdin,
        stdout: exec.stdout,
        exited: exec.closed,
        startFailure: () => cannotStart(exec.errorOutput.trim() || "Its Pod ended without a word."),
        setIdle: (idle) => exec.setIdle(idle),
        async stop() {
          exec.terminate();
          await removed;
        },
      };
    } catch (error) {
      await remove();
      throw error;
    }
  }

  async removeLeftovers(): Promise<void> {
    await (await this.connect()).lease.removeExpired();
  }

  async close(): Promise<void> {
    await this.connected?.lease.end();
  }

  private async connect(): Promise<{ api: KubernetesApi; lease: ReplicaLease }> {
    if (this.connected) return this.connected;
    const api = new KubernetesApi(await this.options.cluster());
    this.connected ??= { api, lease: new ReplicaLease(api, this.options.leaseSeconds ?? LEASE_SECONDS) };
    return this.connected;
  }
}

/** Never rejects. It goes on trying in the background, and after this process the Lease sees to it. */
async function deletePod(api: KubernetesApi, name: string): Promise<void> {
  await api.call("DELETE", "pods", `/${name}`).catch((error: unknown) => {
    if (!isGone(error)) setTimeout(deletePod, DELETE_AGAIN_MS, api, name).unref();
  });
}
