import { randomUUID } from "node:crypto";
import { afterAll, beforeAll, inject } from "vitest";
import { Disks } from "../../src/disks/disks.ts";
import { findCluster } from "../../src/sandbox/drivers/kubernetes/cluster-access.ts";
import { KubernetesDriver } from "../../src/sandbox/drivers/kubernetes/kubernetes-driver.ts";
import { openPostgres } from "../../src/store/postgres.ts";
import { PostgresLocks } from "../../src/store/postgres-locks.ts";
import { SANDBOX_IMAGE } from "../support/kubernetes.ts";
import { startServices } from "../support/kubernetes-services.ts";
import { GUEST_PATH, TEST_LIMITS } from "../support/sandbox.ts";
import { describeClients } from "../support/sandbox-clients-suite.ts";
import { describeExclusive } from "../support/sandbox-exclusive-suite.ts";
import { describeNetwork } from "../support/sandbox-network-suite.ts";
import { describeDriver } from "../support/sandbox-suite.ts";

let services;
let db;
let shared;
beforeAll(async () => {
  services = await startServices(inject("cluster"));
  db = await openPostgres(services.postgres.url);
  shared = await PostgresLocks.open(db);
});
afterAll(async () => {
  await shared?.close();
  await db?.destroy();
  await services?.stop();
});

/** Pools share a database, and `folder` keeps their disks apart. */
function kubernetesPool({ limits: given = {}, idleMs = 60_000, maxAlive = 16, folder = randomUUID() } = {}) {
  const { kubernetes, s3 } = services;
  const limits = { ...TEST_LIMITS, ...given };
  const driver = new KubernetesDriver({
    async cluster() {
      await kubernetes.limitProcesses(limits.processes);
      return findCluster({ KUBECONFIG: kubernetes.kubeconfig("default") });
    },
    locks: {
      acquire: (disk, ...rest) => shared.acquire(`${folder}/${disk}`, ...rest),
      read: (disk) => shared.read(`${folder}/${disk}`),
    },
    s3: s3.options,
    image: SANDBOX_IMAGE,
    guestPath: GUEST_PATH,
    limits,
    startSeconds: 120,
  });
  const disks = new Disks(driver, { idleMs, maxAlive });
  return { disks, folder, dispose: () => disks.close().then(() => driver.close()) };
}

describeDriver("Kubernetes", kubernetesPool, { inContainer: true });
describeExclusive("Kubernetes", kubernetesPool);
describeNetwork("Kubernetes", kubernetesPool);
describeClients("Kubernetes", kubernetesPool);
