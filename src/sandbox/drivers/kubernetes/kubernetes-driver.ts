import { type Diagnosis, describeBasics, failedStart, missingBasics } from "../../diagnosis.ts";
import { ContainerDriver } from "../container/container-driver.ts";
import type { DiskLocks } from "../container/locks.ts";
import { KubernetesLauncher, type KubernetesOptions } from "./kubernetes-launcher.ts";
import { S3Blobs } from "../../../snapshots/blobs/s3-blobs.ts";
import type { S3Options } from "../../../snapshots/blobs/s3-client.ts";

export interface KubernetesDriverOptions extends KubernetesOptions {
  s3: S3Options;
  locks: DiskLocks & { close?(): Promise<void> };
  guestPath: string;
}

/** Sandboxes in Pods, with their disks in a bucket. Nothing is kept in this process or on a node. */
export class KubernetesDriver extends ContainerDriver {
  private readonly bucket: S3Blobs;
  private readonly pods: KubernetesLauncher;

  constructor(private readonly kubernetes: KubernetesDriverOptions) {
    const blobs = new S3Blobs(kubernetes.s3);
    const launcher = new KubernetesLauncher(kubernetes);
    super({ ...kubernetes, launcher, blobs });
    this.pods = launcher;
    this.bucket = blobs;
  }

  /** A bucket that cannot be written would otherwise show only at the end of a turn. */
  override async check(): Promise<void> {
    await this.bucket.check();
    await super.check();
  }

  async close(): Promise<void> {
    await Promise.all([this.pods.close(), this.kubernetes.locks.close?.()]);
  }

  async diagnose(): Promise<Diagnosis[]> {
    const { s3, image, limits, runtimeClass = "the default runtime" } = this.kubernetes;
    const bucket = await this.bucket.check().then(
      (): Diagnosis => ({ name: "bucket", status: "ok", detail: s3.url }),
      (error: unknown) => ({ ...failedStart(error), name: "bucket" }),
    );
    let missing: string[];
    try {
      missing = await missingBasics(await this.startThrowaway());
    } catch (error) {
      return [bucket, failedStart(error)];
    }
    return [
      bucket,
      { name: "sandbox", status: "ok", detail: `started a Pod with no network, with ${runtimeClass}, on ${image}` },
      { name: "memory limit", status: "ok", detail: `${limits.memoryMb} MB, by Kubernetes` },
      {
        name: "process limit",
        status: "warn",
        detail: "up to the nodes, since a Pod cannot ask for one",
        fix: `Set podPidsLimit: ${limits.processes} on their kubelets, unless you have.`,
      },
      { name: "CPU limit", status: "ok", detail: `${limits.cpus} cores, by Kubernetes` },
      { name: "disk limit", status: "ok", detail: `${limits.diskMb} MB, by polling, and by eviction far above it` },
      describeBasics(missing, "Add them to the image."),
    ];
  }
}
