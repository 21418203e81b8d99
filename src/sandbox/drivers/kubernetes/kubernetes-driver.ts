import { type Diagnosis, describeBasics, failedStart, missingBasics } from "../../diagnosis.ts";
import { ContainerDriver } from "../container/container-driver.ts";
import { KubernetesLauncher, type KubernetesOptions } from "./kubernetes-launcher.ts";

/** Sandboxes in Pods. Nothing is kept in this process or on a node. */
export class KubernetesDriver extends ContainerDriver<KubernetesLauncher> {
  constructor(private readonly kubernetes: KubernetesOptions & { guestPath: string }) {
    super(new KubernetesLauncher(kubernetes), kubernetes);
  }

  close(): Promise<void> {
    return this.launcher.close();
  }

  async diagnose(): Promise<Diagnosis[]> {
    const { image, limits, runtimeClass = "the default runtime" } = this.kubernetes;
    let missing: string[];
    try {
      missing = await missingBasics(await this.start());
    } catch (error) {
      return [failedStart(error)];
    }
    return [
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
