import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { isGone, type KubernetesApi } from "./api.ts";

const LABEL = { name: "app.kubernetes.io/name", value: "berth-sandbox" };
export const LABELS = { [LABEL.name]: LABEL.value };

interface Lease {
  metadata: { name: string; uid: string };
  spec: { renewTime: string; leaseDurationSeconds: number };
}

/**
 * Tells the cluster that this process is alive. Its Pods belong to the Lease, so when another process deletes an
 * expired Lease, Kubernetes deletes the Pods.
 */
export class ReplicaLease {
  private current?: Promise<Lease>;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly api: KubernetesApi,
    private readonly seconds: number,
  ) {}

  async ownerReference(): Promise<object> {
    this.timer ??= setInterval(() => this.heartbeat().catch(() => {}), (this.seconds * 1000) / 4).unref();
    const { name, uid } = (await this.renewed()).metadata;
    // `kubectl drain` refuses to evict a Pod that has no controller.
    return { apiVersion: "coordination.k8s.io/v1", kind: "Lease", name, uid, controller: true };
  }

  async removeExpired(): Promise<void> {
    const query = `?labelSelector=${encodeURIComponent(`${LABEL.name}=${LABEL.value}`)}`;
    const { items } = await this.api.call<{ items: Lease[] }>("GET", "leases", query);
    for (const { metadata, spec } of items) {
      if (Date.parse(spec.renewTime) + spec.leaseDurationSeconds * 1000 > this.api.now()) continue;
      await this.api.call("DELETE", "leases", `/${metadata.name}`).catch(ignoreNotFound);
    }
  }

  /** Deletes the Lease, and with it any remaining Pods. If that fails, the Lease expires instead. */
  async end(): Promise<void> {
    clearInterval(this.timer);
    const { current } = this;
    this.timer = this.current = undefined;
    await current?.then(({ metadata }) => this.api.call("DELETE", "leases", `/${metadata.name}`)).catch(() => {});
  }

  private async heartbeat(): Promise<void> {
    await this.renewed();
    await this.removeExpired();
  }

  /** Makes a new Lease if the last was deleted while this process stalled. */
  private renewed(): Promise<Lease> {
    const previous = this.current;
    const isFresh = ({ spec }: Lease): boolean =>
      this.api.now() - Date.parse(spec.renewTime) < (this.seconds * 1000) / 8;
    const renew = (lease: Lease): Promise<Lease> =>
      this.api
        .call<Lease>("PATCH", "leases", `/${lease.metadata.name}`, { spec: { renewTime: this.timestamp() } })
        // After any other failure the Lease still exists, and owns Pods.
        .catch((error: unknown) => (isGone(error) ? this.create() : lease));
    this.current = previous
      ? previous.then(
          (lease) => (isFresh(lease) ? lease : renew(lease)),
          () => this.create(),
        )
      : this.create();
    return this.current;
  }

  private create(): Promise<Lease> {
    return this.api.call("POST", "leases", "", {
      metadata: { name: `berth-${randomUUID()}`, labels: LABELS },
      spec: { holderIdentity: hostname(), leaseDurationSeconds: this.seconds, renewTime: this.timestamp() },
    });
  }

  /** Kubernetes wants microseconds. */
  private timestamp(): string {
    return new Date(this.api.now()).toISOString().replace("Z", "000Z");
  }
}

function ignoreNotFound(error: unknown): void {
  if (!isGone(error)) throw error;
}
