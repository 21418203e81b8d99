import { setTimeout as pause } from "node:timers/promises";
import { afterAll, beforeAll, inject } from "vitest";
import { describeCheckpoints } from "../support/checkpoint-suite.ts";
import { describeContainers } from "../support/container-suite.ts";
import { startReplicas } from "../support/kubernetes-replicas.ts";
import { startServices } from "../support/kubernetes-services.ts";

let services;
let cluster;
beforeAll(async () => {
  services = await startServices(inject("cluster"));
  cluster = await startReplicas(services, { count: 1, more: { BERTH_MAX_SANDBOXES: "4" } });
});
afterAll(async () => {
  await cluster?.stop();
  await services?.stop();
});

async function containerWith(path: string) {
  const kubectl = (...args) => services.kubernetes.kubectl("-n", cluster.namespace, ...args);
  for (; ; await pause(200)) {
    for (const pod of await cluster.pods()) {
      const isThere = await kubectl("exec", pod, "--", "find", path).catch(() => false);
      if (isThere) return () => kubectl("delete", "pod", pod);
    }
  }
}

const start = () => ({ ...cluster.replicas[0], containerWith, close() {} });
const seeds = (process.env.SEED ?? "1").split(",").map(Number);

describeCheckpoints("Kubernetes", start, { seeds, steps: Number(process.env.STEPS ?? 4), inContainer: true });
describeContainers("Kubernetes", start);
