import { createHash, randomBytes } from "node:crypto";
import { readdir } from "node:fs/promises";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { type ProcessLock, tryLock } from "../../../concurrency/process-lock.ts";
import { GATEWAY_ADDRESS } from "../../../guest/messages.ts";
import type { Guest, Limits } from "../../driver.ts";
import { CAPABILITIES, type Launcher } from "../container/launcher.ts";
import { type DockerChoice, docker, explainFailure } from "./docker-cli.ts";
import { DockerContainer } from "./docker-container.ts";

/** The client would fill these from its own configuration, passwords included. */
const PROXY_VARIABLES = ["HTTP", "HTTPS", "FTP", "ALL", "NO"].flatMap((name) => [
  `${name}_PROXY`,
  `${name.toLowerCase()}_proxy`,
]);

export interface Daemon {
  version: string;
  cpus: number;
  runtimes: string[];
  defaultRuntime: string;
  /** Which limits its kernel can enforce. */
  enforces: { memory: boolean; processes: boolean; cpus: boolean };
}

/** Each container has a file in `owners`, which the process that started it keeps locked. */
export class DockerLauncher implements Launcher {
  /** Several machines or data folders may share a daemon, and each minds only its own containers. */
  private readonly label: string;
  private daemon?: Daemon;

  constructor(
    private readonly choice: DockerChoice,
    private readonly limits: Limits,
    private readonly owners: string,
  ) {
    this.label = `berth.home=${createHash("sha256")
      .update(`${hostname()} ${resolve(owners)}`)
      .digest("hex")
      .slice(0, 16)}`;
  }

  async check(): Promise<void> {
    const [, { runtimes }] = await Promise.all([this.imageId(), this.describe()]);
    const { runtime } = this.choice;
    if (runtime && !runtimes.includes(runtime)) {
      throw explainFailure(`Unknown runtime ${runtime}. Docker has ${runtimes.join(", ")}.`);
    }
  }

  async describe(): Promise<Daemon> {
    if (this.daemon) return this.daemon;
    const info = JSON.parse(await docker("info", "--format", "{{json .}}"));
    if (info.ServerErrors?.length) throw explainFailure(info.ServerErrors.join(" "));
    this.daemon = {
      version: info.ServerVersion,
      cpus: info.NCPU,
      runtimes: Object.keys(info.Runtimes ?? {}),
      defaultRuntime: info.DefaultRuntime,
      enforces: { memory: info.MemoryLimit, processes: info.PidsLimit, cpus: info.CpuCfsQuota },
    };
    return this.daemon;
  }

  async launch([program = "", ...args]: string[]): Promise<Guest> {
    const [image, daemon] = await Promise.all([this.imageId(), this.describe()]);
    const { name, lock } = await this.claimName();
    const options = [
      "--label",
      this.label,
      ...this.confinement(),
      ...this.limitOptions(daemon),
      "--entrypoint",
      program,
    ];
    try {
      const container = new DockerContainer(name, image, [...options, image, ...args]);
      void container.exited.then(() => lock.release({ forGood: true }));
      return container;
    } catch (error) {
      lock.release({ forGood: true });
      throw error;
    }
  }

  /** Only a container whose guest was stuck when Berth died is ever left. */
  async removeLeftovers(): Promise<void> {
    const listed = await docker("ps", "--all", "--filter", `label=${this.label}`, "--format", "{{.Names}}");
    const containers = listed.match(/^berth-[0-9a-f]+$/gm) ?? ([] as string[]);
    for (const name of new Set([...containers, ...(await readdir(this.owners).catch(() => []))])) {
      const lock = await tryLock(join(this.owners, name));
      // It may be on its way out already.
      if (lock && containers.includes(name)) await docker("rm", "--force", "--volumes", name).catch(() => {});
      lock?.release({ forGood: true });
    }
  }

  /** A sweep may come upon the new file before it is locked. */
  private async claimName(): Promise<{ name: string; lock: ProcessLock }> {
    const name = `berth-${randomBytes(12).toString("hex")}`;
    const lock = await tryLock(join(this.owners, name));
    return lock ? { name, lock } : this.claimName();
  }

  private imageId(): Promise<string> {
    return docker("image", "inspect", "--format", "{{.Id}}", "--", this.choice.image);
  }

  private confinement(): string[] {
    const { runtime } = this.choice;
    return [
      ...(runtime ? [`--runtime=${runtime}`] : []),
      ...["--pull=never", "--log-driver=none", "--no-healthcheck", "--hostname=sandbox", "--user=0:0", "--workdir=/"],
      ...[
        "--network=none",
        `--dns=${GATEWAY_ADDRESS}`,
        "--dns-search=.",
        "--sysctl=net.ipv4.ip_unprivileged_port_start=0",
      ],
      ...["--security-opt=no-new-privileges", "--cap-drop=ALL", ...CAPABILITIES.map((name) => `--cap-add=${name}`)],
      "--tmpfs=/run:exec,mode=755,size=16m",
      ...PROXY_VARIABLES.map((name) => `--env=${name}=`),
    ];
  }

  /** Docker refuses more cores than it has, or a quota that it cannot enforce. */
  private limitOptions(daemon: Daemon): string[] {
    const { memoryMb, processes, cpus } = this.limits;
    return [
      ...[`--memory=${memoryMb}m`, `--memory-swap=${memoryMb}m`, `--shm-size=${Math.ceil(memoryMb / 4)}m`],
      `--pids-limit=${processes}`,
      ...(daemon.enforces.cpus ? [`--cpus=${Math.min(cpus, daemon.cpus)}`] : []),
    ];
  }
}
