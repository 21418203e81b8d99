import { BerthError } from "../../protocol/errors.ts";
import type { Limits } from "../../sandbox/driver.ts";
import { findCluster } from "../../sandbox/drivers/kubernetes/cluster-access.ts";
import { KubernetesDriver } from "../../sandbox/drivers/kubernetes/kubernetes-driver.ts";
import { SETTINGS, type SettingName, type Settings } from "../../settings/settings.ts";
import { S3Blobs } from "../../snapshots/blobs/s3-blobs.ts";
import { hasOldClusterDisks, OldClusterDisks } from "../data/upgrade/old-container-disks.ts";
import type { Platform } from "./sandboxes.ts";

const REQUIRED: SettingName[] = ["databaseUrl", "sandboxImage", "s3Url", "s3AccessKey", "s3SecretKey"];

export function clusterPlatform(settings: Settings, guest: { guestPath: string; limits: Limits }): Platform {
  const { databaseUrl, sandboxImage: image, s3Url: url, s3AccessKey: accessKey, s3SecretKey: secretKey } = settings;
  if (!(databaseUrl && image && url && accessKey && secretKey)) {
    const missing = SETTINGS.filter(({ name }) => REQUIRED.includes(name) && !settings[name]);
    const names = missing.map(({ variable }) => variable).join(", ");
    throw new BerthError("invalid_request", `BERTH_SANDBOX=kubernetes also needs ${names}. See docs/deployment.md.`);
  }
  const driver = new KubernetesDriver({
    ...guest,
    async cluster() {
      // Never an agent's .env: a kubeconfig can name a program to run.
      const access = await findCluster(process.env);
      return { ...access, namespace: settings.kubernetesNamespace ?? access.namespace };
    },
    image,
    runtimeClass: settings.sandboxRuntime,
    placement: settings.kubernetesPod,
    startSeconds: settings.kubernetesStartSeconds,
  });
  const blobs = new S3Blobs({ url, region: settings.s3Region, accessKey, secretKey });
  const findOldDisks: Platform["findOldDisks"] = async (db) =>
    (await hasOldClusterDisks(db)) ? new OldClusterDisks(db, blobs) : undefined;
  return { driver, blobs, limits: guest.limits, findOldDisks };
}
