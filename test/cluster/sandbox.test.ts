import { afterAll, beforeAll, inject } from "vitest";
import { findCluster } from "../../src/sandbox/drivers/kubernetes/cluster-access.ts";
import { KubernetesDriver } from "../../src/sandbox/drivers/kubernetes/kubernetes-driver.ts";
import { S3Blobs } from "../../src/snapshots/blobs/s3-blobs.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { SANDBOX_IMAGE, startKubernetes } from "../support/kubernetes.ts";
import { startServices } from "../support/kubernetes-services.ts";
import { type TestDiskOptions, testDisks } from "../support/sandbox.ts";
import { describeClients } from "../support/sandbox-clients-suite.ts";
import { describeExclusive } from "../support/sandbox-exclusive-suite.ts";
import { describeNetwork } from "../support/sandbox-network-suite.ts";
import { describeDriver } from "../support/sandbox-suite.ts";

let node;
let services;
beforeAll(async () => {
  // A new process limit restarts the kubelet, which would cut off the Pods of other files.
  node = await startKubernetes();
  services = await startServices({ ...inject("cluster"), location: node.location });
});
afterAll(async () => {
  await services?.stop();
  await node?.stop();
});

/** Disks with the same home share a database. */
const databases = new Map();

async function clusterDisks(options: TestDiskOptions = {}) {
  const { kubernetes, s3, postgres } = services;
  const url = databases.get(options.home) ?? (await postgres.database());
  const storage = { db: await openPostgres(url), blobs: new S3Blobs(s3.options) };
  const made = await testDisks({ ...options, ...storage }, (own) => {
    async function cluster() {
      await kubernetes.limitProcesses(own.limits.processes);
      return findCluster({ KUBECONFIG: kubernetes.kubeconfig("default") });
    }
    return new KubernetesDriver({ ...own, cluster, image: SANDBOX_IMAGE, startSeconds: 120 });
  });
  databases.set(made.home, url);
  return made;
}

describeDriver("Kubernetes", clusterDisks, { inContainer: true });
describeExclusive("Kubernetes", clusterDisks);
describeNetwork("Kubernetes", clusterDisks);
describeClients("Kubernetes", clusterDisks);
