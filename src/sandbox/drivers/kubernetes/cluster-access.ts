import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { parse } from "yaml";
import * as z from "zod";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import { decodeBytes } from "../../../protocol/text-file.ts";

type Variables = Record<string, string | undefined>;

export interface Credentials {
  token?: string;
  cert?: string;
  key?: string;
}

export interface ClusterAccess {
  server: string;
  namespace: string;
  tls: { ca?: string; servername?: string; rejectUnauthorized?: boolean };
  /** This is called for each request, because tokens are rotated. */
  credentials(): Promise<Credentials>;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";
const PLUGIN_TIMEOUT_MS = 60_000;

const text = z.string().nullish();
const Plugin = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.coerce.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).nullish(),
});
const Cluster = z.looseObject({ server: z.url({ protocol: /^https$/ }), "tls-server-name": text });
const User = z.looseObject({ token: text, tokenFile: text, exec: Plugin.nullish() });
const Context = z.object({ cluster: z.string(), user: z.string(), namespace: text });
const entries = z.array(z.looseObject({ name: z.coerce.string() }));
const Kubeconfig = z.object({ "current-context": z.string(), clusters: entries, users: entries, contexts: entries });

/**
 * Tries KUBECONFIG, then this Pod's service account, then ~/.kube/config. @kubernetes/client-node is not used: 2.x
 * needs Node 22, and 1.4 ignores a kubeconfig's `tokenFile` and gives plugins no KUBERNETES_EXEC_INFO and no timeout.
 */
export async function findCluster(variables: Variables, account = SERVICE_ACCOUNT): Promise<ClusterAccess> {
  const { KUBECONFIG: given, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = "443" } = variables;
  const inCluster = host && !given;
  const path = inCluster ? account : given || join(homedir(), ".kube", "config");
  try {
    if (path.includes(delimiter)) throw new Error("it names several files");
    if (!inCluster) return await readKubeconfig(path, variables);
    const read = async (name: string): Promise<string> => (await readFile(join(account, name), "utf8")).trim();
    return {
      server: `https://${host.includes(":") ? `[${host}]` : host}:${port}`,
      namespace: await read("namespace"),
      tls: { ca: await read("ca.crt") },
      credentials: async () => ({ token: await read("token") }),
    };
  } catch (error) {
    // A YAML error goes on to quote the file, which holds secrets.
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error).split("\n")[0];
    const fix = "Set KUBECONFIG to one file with a current context, or run Berth in a Pod that has a service account.";
    throw new BerthError("failed_precondition", `Berth found no way to reach Kubernetes in ${path}: ${cause}\n${fix}`);
  }
}

async function readKubeconfig(path: string, variables: Variables): Promise<ClusterAccess> {
  const config = Kubeconfig.parse(parse(decodeBytes(await readFile(path))));
  const entry = (kind: "cluster" | "user" | "context", name: string): unknown => {
    const found = config[`${kind}s`].find((item) => item.name === name);
    if (!found) throw new Error(`it has no ${kind} named "${name}"`);
    return found[kind];
  };
  const read = (file: string): Promise<string> => readFile(resolve(dirname(path), file), "utf8");
  const pem = async (section: Record<string, unknown>, name: string): Promise<string | undefined> => {
    if (section[`${name}-data`]) return Buffer.from(String(section[`${name}-data`]), "base64").toString();
    return section[name] ? read(String(section[name])) : undefined;
  };

  const context = Context.parse(entry("context", config["current-context"]));
  const cluster = Cluster.parse(entry("cluster", context.cluster));
  const user = User.parse(entry("user", context.user));
  const fromFile = async (): Promise<Credentials> => ({
    token: user.tokenFile ? (await read(user.tokenFile)).trim() : (user.token ?? undefined),
    cert: await pem(user, "client-certificate"),
    key: await pem(user, "client-key"),
  });
  return {
    server: cluster.server.replace(/\/+$/, ""),
    namespace: context.namespace || "default",
    tls: {
      ca: await pem(cluster, "certificate-authority"),
      servername: cluster["tls-server-name"] ?? undefined,
      rejectUnauthorized: cluster["insecure-skip-tls-verify"] !== true,
    },
    credentials: user.exec ? fromPlugin(user.exec, dirname(path), variables) : fromFile,
  };
}

/** The kubeconfigs of hosted clusters name a program that prints short-lived credentials. */
function fromPlugin(plugin: z.infer<typeof Plugin>, cwd: string, variables: Variables): () => Promise<Credentials> {
  const { apiVersion, command, args, env: extra } = plugin;
  const env = {
    ...variables,
    ...Object.fromEntries((extra ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion, kind: "ExecCredential", spec: { interactive: false } }),
  };
  let latest: Promise<Credentials> | undefined;
  let renewAt = 0;
  const runPlugin = async (): Promise<Credentials> => {
    renewAt = Number.POSITIVE_INFINITY;
    try {
      const { stdout } = await promisify(execFile)(command, args ?? [], { cwd, env, timeout: PLUGIN_TIMEOUT_MS });
      const { token, clientCertificateData, clientKeyData, expirationTimestamp } = JSON.parse(stdout).status;
      renewAt = expirationTimestamp ? Date.parse(expirationTimestamp) - 30_000 : Date.now() + 300_000;
      return { token, cert: clientCertificateData, key: clientKeyData };
    } catch (error) {
      renewAt = 0;
      // The error's own message quotes the arguments, which may hold a client secret.
      const { stderr, code, signal } = error as { stderr?: string; code?: number | string; signal?: string };
      const ending = code ?? signal;
      const cause = stderr?.trim() || (ending ? `it ended with ${ending}` : "it printed no credentials as JSON");
      throw new Error(`the kubeconfig's credential plugin ${command} failed: ${cause}`);
    }
  };
  return () => {
    if (!latest || Date.now() >= renewAt) latest = runPlugin();
    return latest;
  };
}
