import { randomUUID } from "node:crypto";
import { GATEWAY_ADDRESS } from "../../../guest/messages.ts";
import type { Limits } from "../../driver.ts";
import { CAPABILITIES } from "../container/launcher.ts";
import { IDLE, REMOVE_INTERFACES } from "./pod-scripts.ts";
import { LABELS } from "./replica-lease.ts";

export const CONTAINER = "sandbox";
/** The requests are small, because a sandbox mostly waits for the model. */
const REQUESTS = { cpus: 0.05, memoryMb: 128, diskMb: 256 };

export interface PodOptions {
  image: string;
  limits: Limits;
  runtimeClass?: string;
  /** This sets where Pods run and how their image is pulled. `requests` apply to the containers. */
  placement?: { requests?: Record<string, string | number>; imagePullPolicy?: string; [field: string]: unknown };
}

export function podSpec({ image, limits, runtimeClass, placement = {} }: PodOptions, owner: object) {
  const { requests, imagePullPolicy = "IfNotPresent", ...scheduling } = placement;
  const resources = {
    // An eviction would lose the step under way, so the guest's own disk limit has to come well before this one.
    limits: { cpu: limits.cpus, memory: `${limits.memoryMb}Mi`, "ephemeral-storage": `${2 * limits.diskMb + 1024}Mi` },
    requests: {
      cpu: Math.min(REQUESTS.cpus, limits.cpus),
      memory: `${Math.min(REQUESTS.memoryMb, limits.memoryMb)}Mi`,
      "ephemeral-storage": `${REQUESTS.diskMb}Mi`,
      ...requests,
    },
  };
  const container = (name: string, script: string, capabilities: string[]) => ({
    name,
    image,
    imagePullPolicy,
    command: ["bash", "-c", script],
    workingDir: "/",
    resources,
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"], add: capabilities } },
  });
  return {
    metadata: { name: `sandbox-${randomUUID()}`, labels: LABELS, ownerReferences: [owner] },
    spec: {
      ...scheduling,
      runtimeClassName: runtimeClass,
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      hostname: "sandbox",
      dnsPolicy: "None",
      dnsConfig: { nameservers: [GATEWAY_ADDRESS] },
      securityContext: {
        runAsUser: 0,
        runAsGroup: 0,
        seccompProfile: { type: "RuntimeDefault" },
        sysctls: [{ name: "net.ipv4.ip_unprivileged_port_start", value: "0" }],
      },
      // The volume is small, because its files count as memory that killing a process cannot free.
      volumes: [{ name: "run", emptyDir: { medium: "Memory", sizeLimit: "16Mi" } }],
      initContainers: [
        {
          ...container("unplug", REMOVE_INTERFACES, ["NET_ADMIN"]),
          terminationMessagePolicy: "FallbackToLogsOnError",
        },
      ],
      containers: [
        {
          ...container(CONTAINER, IDLE, CAPABILITIES),
          volumeMounts: [{ name: "run", mountPath: "/run" }],
        },
      ],
    },
  };
}

export type PodSpec = ReturnType<typeof podSpec>["spec"];

/** Admission webhooks add sidecars and volumes, and each could be a way out or hold a secret. */
export function additionsTo(sent: PodSpec, admitted: PodSpec): string[] {
  return (["initContainers", "containers", "volumes"] as const).flatMap((field) =>
    admitted[field].filter(({ name }) => !sent[field].some((item) => item.name === name)).map(({ name }) => name),
  );
}
