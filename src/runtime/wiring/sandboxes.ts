import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { BerthError } from "../../protocol/errors.ts";
import type { Diagnosis } from "../../sandbox/diagnosis.ts";
import type { Driver, Limits } from "../../sandbox/driver.ts";
import { LocalDriver } from "../../sandbox/drivers/local/local-driver.ts";
import { packagePath } from "../../settings/package-path.ts";
import type { Settings } from "../../settings/settings.ts";
import type { Database } from "../../store/tables.ts";
import type { DataFolder } from "../data/data-folder.ts";

/** What deploy/sandbox.Dockerfile is built as. */
const DEFAULT_IMAGE = "berth-sandbox";

export function driverName({ sandbox }: Settings): NonNullable<Settings["sandbox"]> {
  return sandbox ?? (process.platform === "linux" ? "local" : "docker");
}

export async function configuredDriver(
  settings: Settings,
  data: DataFolder,
  db?: Database,
): Promise<Driver & { diagnose(): Promise<Diagnosis[]>; close?(): Promise<void> }> {
  if (driverName(settings) === "kubernetes") {
    return (await import("./cluster.ts")).kubernetesDriver(settings, guestOptions(settings), db);
  }
  const { sandboxImage: image = DEFAULT_IMAGE, sandboxRuntime: runtime } = settings;
  if (driverName(settings) === "docker") {
    const { DockerDriver } = await import("../../sandbox/drivers/docker/docker-driver.ts");
    return new DockerDriver({ ...guestOptions(settings), folder: dockerFolder(data), image, runtime });
  }
  // Whoever asks for gVisor must not get a shared kernel unawares.
  if (runtime) {
    const message = `BERTH_SANDBOX_RUNTIME is ${runtime}, but the local driver has no runtimes. Set BERTH_SANDBOX=docker, or unset it.`;
    throw new BerthError("invalid_request", message);
  }
  return localDriver(settings, data);
}

/** Only SQLite and the local driver's disks can be captured and restored. */
export function driverForBackup(settings: Settings, data: DataFolder): LocalDriver {
  const obstacle = obstacleToBackup(settings, data);
  if (!obstacle) return localDriver(settings, data);
  const message = `A backup holds only ${obstacle}. Stop Berth and copy its storage instead: ${settings.dataDir}, and any database and bucket.`;
  throw new BerthError("failed_precondition", message);
}

function obstacleToBackup(settings: Settings, data: DataFolder): string | undefined {
  const driver = driverName(settings);
  if (driver !== "local") return `the local driver's environments, and BERTH_SANDBOX is ${driver}`;
  if (settings.databaseUrl) return "SQLite's data, and BERTH_DATABASE_URL is set";
  // An operator's shell seldom has the server's variables.
  const disks = join(dockerFolder(data), "disks");
  const hasDockerDisks = existsSync(disks) && readdirSync(disks).some((name) => name.endsWith(".json"));
  return hasDockerDisks
    ? "the local driver's environments, and this folder has some of the Docker driver's"
    : undefined;
}

function dockerFolder(data: DataFolder): string {
  return join(data.sandboxes, "docker");
}

function localDriver(settings: Settings, data: DataFolder): LocalDriver {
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
