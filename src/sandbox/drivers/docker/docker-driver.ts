import { join } from "node:path";
import { type Diagnosis, describeBasics, failedStart, missingBasics } from "../../diagnosis.ts";
import type { Limits } from "../../driver.ts";
import { ContainerDriver } from "../container/container-driver.ts";
import type { DockerChoice } from "./docker-cli.ts";
import { DockerLauncher } from "./docker-launcher.ts";
import { FolderBlobs, sweepDrafts } from "../../../snapshots/blobs/folder-blobs.ts";
import { FolderLocks } from "./folder-locks.ts";

export interface DockerOptions extends DockerChoice {
  /** Holds the disks. No container ever sees it. */
  folder: string;
  guestPath: string;
  limits: Limits;
}

/** Sandboxes in Docker, with their disks in a folder of this machine. */
export class DockerDriver extends ContainerDriver {
  private readonly launcher: DockerLauncher;

  constructor(private readonly docker: DockerOptions) {
    const { folder, guestPath, limits } = docker;
    const launcher = new DockerLauncher(docker, limits, join(folder, "containers"));
    const drafts = join(folder, "drafts");
    const blobs = new FolderBlobs(folder, drafts);
    super({ launcher, blobs, locks: new FolderLocks(join(folder, "disks"), drafts), guestPath, limits });
    this.launcher = launcher;
  }

  override async sweep(): Promise<void> {
    await Promise.all([super.sweep(), sweepDrafts(join(this.docker.folder, "drafts"))]);
  }

  async diagnose(): Promise<Diagnosis[]> {
    let missing: string[];
    try {
      await this.launcher.check();
      missing = await missingBasics(await this.startThrowaway());
    } catch (error) {
      return [failedStart(error)];
    }
    const { version, defaultRuntime, enforces } = await this.launcher.describe();
    const { image, runtime = defaultRuntime, limits } = this.docker;
    const limit = (name: string, amount: string, isEnforced: boolean): Diagnosis =>
      isEnforced
        ? { name, status: "ok", detail: `${amount}, by Docker` }
        : {
            name,
            status: "warn",
            detail: "not in force",
            fix: "Give Docker this cgroup controller: see `docker info`.",
          };
    return [
      { name: "sandbox", status: "ok", detail: `started with Docker ${version} and ${runtime}, on ${image}` },
      limit("memory limit", `${limits.memoryMb} MB`, enforces.memory),
      limit("process limit", `${limits.processes}`, enforces.processes),
      limit("CPU limit", `${limits.cpus} cores`, enforces.cpus),
      {
        name: "disk limit",
        status: "ok",
        detail: `${limits.diskMb} MB, by rlimit for each file and by polling for the total`,
      },
      describeBasics(missing, "Add them to the image."),
    ];
  }
}
