import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { packagePath } from "../../src/settings/package-path.ts";
import { imageArchive, testRootfs } from "./images.ts";
import { Relays } from "./kubernetes-relays.ts";
import { startInPrivateNamespaces } from "./private-namespaces.ts";

const run = promisify(execFile);

export const SANDBOX_IMAGE = "localhost/sandbox:1";
export const NODE_ADDRESS = "10.88.0.1";

/** A real Kubernetes of one node, in namespaces of its own. CONTRIBUTING.md lists the programs that it needs. */
export async function startKubernetes(moreImages: string[] = []) {
  const folder = fs.mkdtempSync(join(tmpdir(), "berth-k8s-"));
  const at = (name) => join(folder, name);
  const adminToken = randomBytes(16).toString("hex");
  fs.writeFileSync(at("tokens.csv"), `${adminToken},admin,admin,system:masters\n`);
  const writeKubeconfig = (name, port, token, namespace = "default") => {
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
    fs.writeFileSync(at(name), JSON.stringify(config));
    return at(name);
  };

  // It also serves as the image that holds a Pod's namespaces open.
  const image = await imageArchive(await testRootfs(), SANDBOX_IMAGE, { config: { Cmd: ["sleep", "infinity"] } });
  const env = {
    PATH: `${process.env.PATH}:/usr/sbin:/sbin`,
    HOME: folder,
    KUBECONFIG: writeKubeconfig("admin", 443, adminToken),
  };
  const node = startInPrivateNamespaces('cd "$HOME"; bash "$SCRIPT"', folder, {
    ...env,
    SCRIPT: packagePath("test/support/kubernetes-node.sh"),
    OUTER_MOUNTS: fs.readlinkSync("/proc/self/ns/mnt"),
    PAUSE_IMAGE: SANDBOX_IMAGE,
    NODE_ADDRESS,
    NODE_ADDRESS_RANGE: "10.88.0.0/16",
  });
  const enter = ["nsenter", "--target", `${node.pid}`, "--net", "--mount"];
  const relays = new Relays(node.pid, folder);

  /** Runs a program on the node, and gives what it printed. */
  async function onNode(command: string[], input = "") {
    const running = run(enter[0], [...enter.slice(1), ...command], { env, maxBuffer: 1e8 });
    running.child.stdin.on("error", () => {}).end(input);
    return (await running).stdout.trim();
  }
  const kubectl = (...args) => onNode(["kubectl", ...args]);

  async function stop() {
    relays.stop();
    await node.stop();
    await fs.promises.rm(folder, { recursive: true });
  }

  try {
    // Until this file exists, the namespaces may not.
    await node.until(() => fs.promises.access(at("kubelet.pid")));
    for (const archive of [image, ...moreImages]) await onNode(["ctr", "-n", "k8s.io", "images", "import", archive]);
    await node.until(() => kubectl("wait", "--for=condition=Ready", "--timeout=5s", "node/node"));
    await node.until(() => kubectl("get", "serviceaccount", "default"));
  } catch (error) {
    await stop();
    throw error;
  } finally {
    fs.rmSync(image);
  }
  const apiPort = await relays.into("127.0.0.1", 443);

  return {
    folder,
    onNode,
    kubectl,
    /** A port on this machine's loopback that leads to an address in the cluster. */
    reach: (host, port) => relays.into(host, port),
    stop,
    apply: (object) => onNode(["kubectl", "apply", "--filename", "-"], JSON.stringify({ apiVersion: "v1", ...object })),
    pods: async (namespace) => JSON.parse(await kubectl("get", "pods", "-n", namespace, "-o", "json")).items,
    /** Sets the kubelet's limit on the processes of each new Pod. */
    async limitProcesses(count: number) {
      const [flags, pid] = [`--pod-max-pids=${count}`, fs.readFileSync(at("kubelet.pid"), "utf8").trim()];
      if (fs.readFileSync(at("kubelet.flags"), "utf8") === flags) return;
      fs.writeFileSync(at("kubelet.flags"), flags);
      await run("nsenter", [`--pid=/proc/${node.pid}/ns/pid_for_children`, "kill", "-KILL", pid]);
    },
    /** The path of a kubeconfig that works outside the cluster. */
    kubeconfig: (namespace, token = adminToken) =>
      writeKubeconfig(`kubeconfig-${randomBytes(4).toString("hex")}`, apiPort, token, namespace),
    /** A URL on this machine's loopback, as Pods can reach it. */
    async offer(url: string) {
      const { host, port } = new URL(url);
      return url.replace(host, `${NODE_ADDRESS}:${await relays.outOf(NODE_ADDRESS, Number(port))}`);
    },
  };
}
