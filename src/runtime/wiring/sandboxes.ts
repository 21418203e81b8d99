import { existsSync } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../protocol/errors.ts";
import type { Driver, Limits } from "../../sandbox/driver.ts";
import { LocalDriver } from "../../sandbox/drivers/local/local-driver.ts";
import { packagePath } from "../../settings/package-path.ts";
import type { Settings } from "../../settings/settings.ts";
import type { BlobStore } from "../../snapshots/blobs/blob-store.ts";
import { FolderBlobs } from "../../snapshots/blobs/folder-blobs.ts";
import type { Database } from "../../store/tables.ts";
import type { DataFolder } from "../data/data-folder.ts";
import type { OldDisks } from "../data/upgrade/upgrade-disks.ts";

/** What deploy/sandbox.Dockerfile is built as. */
const DEFAULT_IMAGE = "berth-sandbox";

/** Where sandboxes run, and where the content of their snapshots is kept. */
export interface Platform {
  driver: Driver;
  blobs: BlobStore;
  limits: Limits;
  /** Finds the disks of format 0.1 that this driver still has. */
  findOldDisks(db: Database): Promise<OldDisks | undefined>;
}

export function driverName({ sandbox }: Settings): NonNullable<Settings["sandbox"]> {
  return sandbox ?? (process.platform === "linux" ? "local" : "docker");
}

export async function configuredPlatform(settings: Settings, data: DataFolder): Promise<Platform> {
  const guest = guestOptions(settings);
  if (driverName(settings) === "kubernetes") return (await import("./cluster.ts")).clusterPlatform(settings, guest);
  const { sandboxImage: image = DEFAULT_IMAGE, sandboxRuntime: runtime } = settings;
  const onThisMachine = { blobs: new FolderBlobs(data.snapshots), limits: guest.limits };
  if (driverName(settings) === "docker") {
    const { DockerDriver } = await import("../../sandbox/drivers/docker/docker-driver.ts");
    const findOldDisks = async (): Promise<OldDisks | undefined> =>
      existsSync(join(data.docker, "disks"))
        ? new (await import("../data/upgrade/old-container-disks.ts")).OldDockerDisks(data.docker)
        : undefined;
    return {
      ...onThisMachine,
      findOldDisks,
      driver: new DockerDriver({ ...guest, folder: data.docker, image, runtime }),
    };
  }
  // Whoever asks for gVisor must not get a shared kernel unawares.
  if (runtime) {
    const message = `BERTH_SANDBOX_RUNTIME is ${runtime}, but the local driver has no runtimes. Set BERTH_SANDBOX=docker, or unset it.`;
    throw new BerthError("invalid_request", message);
  }
  const driver = localDriver(settings, data);
  const findOldDisks = async (): Promise<OldDisks | undefined> =>
    existsSync(join(data.sandboxes, "disks"))
      ? new (await import("../data/upgrade/old-local-disks.ts")).OldLocalDisks(driver)
      : undefined;
  return { ...onThisMachine, findOldDisks, driver };
}

export function localDriver(settings: Settings, data: DataFolder): LocalDriver {
  return new LocalDriver({ ...guestOptions(settings), folder: data.sandboxes, image: settings.sandboxImage });
}

function guestOptions(settings: Settings): { guestPath: string; limits: Limits } {
  return {
    guestPath: packagePath("dist/guest.cjs"),
    limits: {
      memoryMb: settings.sandboxMemoryMb,
      processes: settings.sandboxProcesses,
      cpus: settings.sandboxCpus,
      diskMb: settings.sandboxDiskMb,
    },
  };
}
