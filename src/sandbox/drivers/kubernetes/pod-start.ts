import { BerthError } from "../../../protocol/errors.ts";
import type { KubernetesApi } from "./api.ts";

interface Explanation {
  reason?: string;
  message?: string;
}

interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  state: { running?: object; waiting?: Explanation; terminated?: Explanation & { exitCode: number } };
}

export interface Pod {
  status: Explanation & {
    phase: string;
    conditions?: (Explanation & { type: string; status: string })[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

const IMAGE_ERRORS = /^(ImagePullBackOff|ErrImageNeverPull|InvalidImageName|RegistryUnavailable)$/;
const CONTAINER_ERRORS = /^(CreateContainerConfigError|RunContainerError)$/;

/** Waits until the Pod's container runs, and gives the digest of its image. */
export async function podStarted(api: KubernetesApi, name: string, seconds: number): Promise<string> {
  const deadline = AbortSignal.timeout(seconds * 1000);
  let pod: Pod | undefined;
  try {
    for (;;) {
      for await (const { type, object } of api.watch<Pod>("pods", name, deadline)) {
        if (type === "ERROR") continue;
        if (type === "DELETED") throw cannotStart("Its Pod was deleted while it started.");
        pod = object;
        const [container] = pod.status.containerStatuses ?? [];
        if (container?.state.running) return container.imageID.replace(/^.*@/, "");
        const failure = failureOf(pod);
        if (failure) throw cannotStart(failure);
      }
      // A watch says nothing about a Pod that is gone already.
      await api.call("GET", "pods", `/${name}`);
    }
  } catch (error) {
    if (!deadline.aborted) throw error;
    throw cannotStart(await explainTimeout(api, name, seconds, pod));
  }
}

/** Returns only permanent failures. An unschedulable Pod is not one, because an autoscaler may add a node. */
function failureOf({ status }: Pod): string | undefined {
  for (const { name, image, state } of [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]) {
    const { waiting = {}, terminated } = state;
    if (IMAGE_ERRORS.test(waiting.reason ?? "")) {
      return `The image ${image} cannot be pulled: ${explain(waiting)}\nCheck BERTH_SANDBOX_IMAGE, and the imagePullSecrets of BERTH_KUBERNETES_POD.`;
    }
    if (CONTAINER_ERRORS.test(waiting.reason ?? "")) return `Its container ${name} failed: ${explain(waiting)}`;
    if (terminated?.exitCode) {
      return `Its container ${name} failed: ${explain(terminated)}\nThe image needs bash, and ip from iproute2.`;
    }
  }
  return /Failed|Succeeded/.test(status.phase) ? `Its Pod ended: ${explain(status) || status.phase}` : undefined;
}

async function explainTimeout(api: KubernetesApi, name: string, seconds: number, pod?: Pod): Promise<string> {
  const unscheduled = pod?.status.conditions?.find(({ type, status }) => type === "PodScheduled" && status === "False");
  if (unscheduled) {
    return `No node took its Pod within ${seconds} seconds: ${unscheduled.message}\nAdd nodes, or change BERTH_KUBERNETES_POD.`;
  }
  const query = `?fieldSelector=involvedObject.name%3D${name}`;
  const { items } = await api.call<{ items: Explanation[] }>("GET", "events", query).catch(() => ({ items: [] }));
  const last = items.at(-1) ? ` Its last event was ${explain(items.at(-1) ?? {})}` : "";
  return `Its Pod did not start within ${seconds} seconds.${last}\nFor a slow pull, raise BERTH_KUBERNETES_START_SECONDS.`;
}

function explain({ reason, message }: Explanation): string {
  return [reason, message?.trim()].filter(Boolean).join(": ");
}

export function cannotStart(why: string): BerthError {
  return new BerthError("failed_precondition", `The sandbox could not start. ${why}`);
}
