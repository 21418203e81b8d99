// Keeps the database and the bucket of a release, for test/cluster/upgrade.test.ts to open in every later one.
// It needs the cluster suite's programs: node scripts/run-ts.js scripts/cluster-fixture.ts BUILT_CHECKOUT_OF_THE_RELEASE
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { packagePath } from "../src/settings/package-path.ts";
import { berth } from "../test/support/cli.ts";
import { installation } from "../test/support/kubernetes-replicas.ts";
import { startCluster, startServices } from "../test/support/kubernetes-services.ts";
import { newBucket } from "../test/support/s3.ts";
import { client, inline } from "../test/support/server.ts";

const checkout = resolve(process.argv[2] ?? packagePath(""));
const bin = join(checkout, "bin/berth.js");
const release = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8")).version.replace(/\.\d+$/, "");
const target = packagePath(`test/fixtures/release-${release}/cluster`);
if (existsSync(target)) throw new Error(`${target} exists. What a release stored is never made again.`);

const SURVEY = `$ cd /workspace; find . -mindepth 1 -printf '%p %y %m %U:%G %l\\n' | sort; stat -c '%h %Y' notes; cat link; md5sum large; tail -1 /etc/group; type -t tac; echo end`;

/** Uses the API as a client would. Returns what it was shown, and what each disk's files look like. */
async function populate(api: ReturnType<typeof client>): Promise<object> {
  const send = async (path: string, body?: object, method?: string) => {
    const { http, ...answer } = await api.call(path, { body, method });
    if (http !== 200 || answer.errors) throw new Error(`${path}: ${JSON.stringify(answer)}`);
    return answer;
  };
  const run = (steps: string[], more: object) =>
    send("/interactions", {
      agent: "berth",
      input: steps.map((step) => `$ cd /workspace; ${step}`).join("\n"),
      ...more,
    });
  const survey = async (request: object) => {
    const { answer, environment_id } = await api.run(SURVEY, request);
    // A saved agent makes a new environment for each run.
    if (!("environment" in request)) await send(`/environments/${environment_id}`, undefined, "DELETE");
    return { input: SURVEY, request, answer };
  };

  const token = "made-up-token";
  await send("/credentials", { id: "token", type: "bearer_token", token });
  const first = await run(
    [
      // This layer is read in two ranges.
      "head -c 17M /dev/zero | tr '\\0' x >large; echo end >>large",
      "echo kept >notes; ln notes hard; ln -s notes link; mkdir old; touch doomed old/a; chown 12:34 notes; chmod 640 notes",
      "rm /usr/bin/tac; echo team:x:77: >>/etc/group",
    ],
    {
      environment: {
        sources: [inline(".agents/AGENTS.md", "Keep notes.")],
        network: { allowlist: [{ domain: "report.test", credential: "token" }] },
      },
    },
  );
  const environment = first.environment_id;
  const saved = { id: "saved", base_agent: "berth", system_instruction: "Version one.", base_environment: environment };
  await send("/agents", saved);
  await send("/agents/saved", { system_instruction: "Version two." }, "PATCH");
  const { id: fork } = await send("/environments", { from_environment: environment });
  const inFork = await run(["rm -r doomed old; mkdir old; touch old/b"], { environment: fork });
  const second = await run(["echo later >>hard"], { environment, previous_interaction_id: first.id });

  const interaction = { agent: "saved", input: "$ cat /workspace/notes" };
  const { id: trigger } = await send("/triggers", { schedule: "0 9 1 1 *", time_zone: "UTC", interaction });
  // Or what it does on opening would depend on the date.
  await send(`/triggers/${trigger}`, { status: "paused" }, "PATCH");

  const surveys = [];
  for (const request of [{ environment }, { environment: fork }, { agent: "saved" }])
    surveys.push(await survey(request));

  // The server is stopped during this run.
  const steps = ["echo before >note", "sleep 600", "cat note"];
  const { id: unfinished } = await run(steps, { environment: "remote", background: true });
  await api.until(unfinished, ({ call }: { call?: object }) => JSON.stringify(call ?? "").includes("sleep 600"));

  const paths = [first, inFork, second].map(({ id }) => `/interactions/${id}`);
  const shown: Record<string, object> = {};
  for (const path of [...paths, "/agents", "/berth/v1/agents/saved/versions", "/credentials", "/triggers"])
    shown[path] = await send(path);
  return { token, trigger, unfinished, turn: { environment, previous_interaction_id: second.id }, surveys, shown };
}

const cluster = await startCluster();
const services = await startServices(cluster.shared);
const bucket = await newBucket(services.s3);
const old = await installation(services, { more: { BERTH_S3_URL: bucket.url, BERTH_DRAIN_SECONDS: "0" } });
try {
  const { stdout } = await berth(["keys", "create", "fixture", "--project", "team"], { env: old.variables(), bin });
  const key = stdout.trim();
  const server = await old.start(bin);
  const made = { key, ...(await populate(client(server.url, key))) };
  await server.stop();

  const objects: Record<string, string> = {};
  for (const name of await bucket.keys()) objects[name] = (await bucket.client.send("GET", name)).toString("base64");
  mkdirSync(target);
  writeFileSync(join(target, "database.sql.gz"), gzipSync(await services.postgres.dump(old.env.BERTH_DATABASE_URL)));
  writeFileSync(join(target, "bucket.json.gz"), gzipSync(JSON.stringify(objects)));
  writeFileSync(join(target, "made.json"), `${JSON.stringify(made, null, 2)}\n`);
} finally {
  await old.stop();
  await services.stop();
  await cluster.stop();
}
