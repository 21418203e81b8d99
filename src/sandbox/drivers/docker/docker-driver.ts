import { join } from "node:path";
import { type Diagnosis, describeBasics, failedStart, missingBasics } from "../../diagnosis.ts";
import type { Limits } from "../../driver.ts";
import { ContainerDriver } from "../container/container-driver.ts";
import type { DockerChoice } from "./docker-cli.ts";
import { DockerLauncher } from "./docker-launcher.ts";

export interface DockerOptions extends DockerChoice {
  /** It holds a lock for each container. No container ever sees it. */
  folder: string;
  guestPath: string;
  limits: Limits;
}

export class DockerDriver extends ContainerDriver<DockerLauncher> {
  constructor(private readonly docker: DockerOptions) {
    super(new DockerLauncher(docker, docker.limits, join(docker.folder, "containers")), docker);
  }

  override async check(): Promise<void> {
    await super.check();
    // Housekeeping must neither stop a run nor hold it up.
    this.sweep().catch(() => {});
  }

  async diagnose(): Promise<Diagnosis[]> {
    let missing: string[];
    try {
      await this.launcher.check();
      missing = await missingBasics(await this.start());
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
