import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { packagePath } from "../../src/settings/package-path.ts";
import { sandboxArchive } from "./images.ts";
import { Relays } from "./kubernetes-relays.ts";
import { startInPrivateNamespaces } from "./private-namespaces.ts";

const run = promisify(execFile);

export const SANDBOX_IMAGE = "localhost/sandbox:1";
export const NODE_ADDRESS = "10.88.0.1";

/** What another process needs in order to use a cluster. */
export interface ClusterLocation {
  folder: string;
  /** A process in the node's namespaces. */
  pid: number;
  adminToken: string;
  apiPort: number;
}

const variablesFor = (folder: string) => ({
  PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
  HOME: folder,
  KUBECONFIG: join(folder, "admin"),
});

function writeKubeconfig(path: string, port: number, token: string, namespace = "default") {
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    "tls-server-name": "kubernetes",
    "certificate-authority": "certificates/apiserver.crt",
  };
  const config = {
    "current-context": "test",
    clusters: [{ name: "test", cluster }],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
  };
  fs.writeFileSync(path, JSON.stringify(config));
  return path;
}

/** A real Kubernetes of one node, in namespaces of its own. CONTRIBUTING.md lists the programs that it needs. */
export async function startKubernetes() {
  const folder = fs.mkdtempSync(join(tmpdir(), "berth-k8s-"));
  const adminToken = randomBytes(16).toString("hex");
  fs.writeFileSync(join(folder, "tokens.csv"), `${adminToken},admin,admin,system:masters\n`);
  writeKubeconfig(variablesFor(folder).KUBECONFIG, 443, adminToken);
  const node = startInPrivateNamespaces('cd "$HOME"; bash "$SCRIPT"', folder, {
    ...variablesFor(folder),
    SCRIPT: packagePath("test/support/kubernetes-node.sh"),
    OUTER_MOUNTS: fs.readlinkSync("/proc/self/ns/mnt"),
    PAUSE_IMAGE: SANDBOX_IMAGE,
    NODE_ADDRESS,
    NODE_ADDRESS_RANGE: "10.88.0.0/16",
  });
  const location = { folder, pid: node.pid, adminToken, apiPort: 0 };
  const cluster = kubernetesAt(location);

  async function stop() {
    cluster.disconnect();
    await node.stop();
    await fs.promises.rm(folder, { recursive: true });
  }

  try {
    const image = await sandboxArchive(SANDBOX_IMAGE);
    // Until this file exists, the namespaces may not.
    await node.until(() => fs.promises.access(join(folder, "kubelet.pid")));
    await cluster.loadImage(image);
    await node.until(() => cluster.kubectl("wait", "--for=condition=Ready", "--timeout=5s", "node/node"));
    await node.until(() => cluster.kubectl("get", "serviceaccount", "default"));
    location.apiPort = await cluster.reach("127.0.0.1", 443);
  } catch (error) {
    await stop();
    throw error;
  }
  return { location, stop };
}

/** The ways to use a cluster that is running. */
export function kubernetesAt(location: ClusterLocation) {
  const { folder, pid, adminToken } = location;
  const at = (name) => join(folder, name);
  const relays = new Relays(pid, folder);

  /** Runs a program on the node, and gives what it printed. */
  async function onNode(command: string[], input = "") {
    const options = { env: variablesFor(folder), maxBuffer: 1e8 };
    const running = run("nsenter", ["--target", `${pid}`, "--net", "--mount", ...command], options);
    running.child.stdin.on("error", () => {}).end(input);
    return (await running).stdout.trim();
  }
  const kubectl = (...args) => onNode(["kubectl", ...args]);

  return {
    folder,
    onNode,
    kubectl,
    /** A port on this machine's loopback that leads to an address in the cluster. */
    reach: (host, port) => relays.into(host, port),
    disconnect: () => relays.stop(),
    /** Deletes the archive afterwards. */
    loadImage: (archive) =>
      onNode(["ctr", "-n", "k8s.io", "images", "import", archive]).finally(() => fs.rmSync(archive)),
    apply: (object) => onNode(["kubectl", "apply", "--filename", "-"], JSON.stringify({ apiVersion: "v1", ...object })),
    pods: async (namespace) => JSON.parse(await kubectl("get", "pods", "-n", namespace, "-o", "json")).items,
    /** Sets the kubelet's limit on the processes of each new Pod. */
    async limitProcesses(count: number) {
      const [flags, kubelet] = [`--pod-max-pids=${count}`, fs.readFileSync(at("kubelet.pid"), "utf8").trim()];
      if (fs.readFileSync(at("kubelet.flags"), "utf8") === flags) return;
      fs.writeFileSync(at("kubelet.flags"), flags);
      await run("nsenter", [`--pid=/proc/${pid}/ns/pid_for_children`, "kill", "-KILL", kubelet]);
    },
    /** The path of a kubeconfig that works outside the cluster. */
    kubeconfig: (namespace, token = adminToken) =>
      writeKubeconfig(at(`kubeconfig-${randomBytes(4).toString("hex")}`), location.apiPort, token, namespace),
    /** A URL on this machine's loopback, as Pods can reach it. */
    async offer(url: string) {
      const { host, port } = new URL(url);
      return url.replace(host, `${NODE_ADDRESS}:${await relays.outOf(NODE_ADDRESS, Number(port))}`);
    },
  };
}
