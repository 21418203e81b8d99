import { randomBytes } from "node:crypto";
import { openPostgres } from "../../src/store/postgres.ts";
import { modelVariables, serve } from "./cli.ts";
import { dataFolder } from "./data-folder.ts";
import { SANDBOX_IMAGE } from "./kubernetes.ts";
import { mockCompatibleServer } from "./mock-provider.ts";
import { obeyChat } from "./obedient-model.ts";
import { startOrigin } from "./origin.ts";

/** A new database and namespace, and the variables for servers that share them. Only the model is scripted. */
export async function installation({ kubernetes, s3, postgres }, { script = obeyChat, more = {} } = {}) {
  const namespace = `test-${randomBytes(4).toString("hex")}`;
  await kubernetes.kubectl("create", "namespace", namespace);
  await kubernetes.kubectl("wait", "--for=create", "-n", namespace, "serviceaccount/default");
  const mock = await mockCompatibleServer(script);
  // Commands report here, since a repeated one could leave no trace in files that were rolled back.
  const reports = [];
  const report = ({ url }, response) => response.end(void reports.push(url.slice(1)));
  const origin = await startOrigin(["report.test"], report, { tls: false });
  const env = {
    BERTH_SANDBOX: "kubernetes",
    BERTH_SANDBOX_IMAGE: SANDBOX_IMAGE,
    BERTH_DATABASE_URL: await postgres.database(),
    BERTH_ENCRYPTION_KEY: "k".repeat(32),
    BERTH_EGRESS_HOSTS: origin.hosts.join(),
    KUBECONFIG: kubernetes.kubeconfig(namespace),
    ...s3.variables,
    ...modelVariables(mock),
    ...more,
  };
  const [folders, servers] = [[], []];
  /** The variables of one process, which shares no folder. */
  const variables = () => ({ ...env, BERTH_DATA_DIR: folders[folders.push(dataFolder()) - 1].path });
  return {
    env,
    variables,
    mock,
    origin,
    reports,
    namespace,
    start: async (bin?) => servers[servers.push(await serve({ env: variables(), bin })) - 1],
    pods: async () => (await kubernetes.pods(namespace)).map(({ metadata }) => metadata.name),
    async stop() {
      await Promise.all(servers.map((server) => server.stop("SIGKILL")));
      await kubernetes.kubectl("delete", "namespace", namespace, "--wait=false");
      await Promise.all([mock.close(), origin.close(), ...folders.map((folder) => folder.remove())]);
    },
  };
}

export async function startReplicas(services, { count = 2, ...options } = {}) {
  const shared = await installation(services, options);
  const replicas = await Promise.all(Array.from({ length: count }, () => shared.start()));
  const db = await openPostgres(shared.env.BERTH_DATABASE_URL);
  return {
    ...shared,
    replicas,
    db,
    /** The replica that carries a run out, and then the others. */
    async byOwnership(id) {
      const owners = db.selectFrom("owners").innerJoin("interactions", "interactions.owner", "owners.id");
      const { pid } = await owners.select("pid").where("interactions.id", "=", id).executeTakeFirstOrThrow();
      return replicas.toSorted((one, other) => (other.child.pid === pid) - (one.child.pid === pid));
    },
    stop: () => Promise.all([shared.stop(), db.destroy()]),
  };
}
