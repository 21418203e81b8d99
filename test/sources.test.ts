import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GoogleGenAI } from "genai-3";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { DataFolder } from "../src/runtime/data/data-folder.ts";
import { packagePath } from "../src/settings/package-path.ts";
import { openSqlite } from "../src/store/sqlite.ts";
import { startBucketServer, UPDATED } from "./support/bucket-server.ts";
import { berth, modelVariables } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { basic, startGitServer } from "./support/git-server.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { startOrigin, testAuthority } from "./support/origin.ts";
import { API_KEY, inline, startServer } from "./support/server.ts";
import { storedIn } from "./support/stored.ts";
import { membersOf } from "./support/tar.ts";

let git: Awaited<ReturnType<typeof startGitServer>>;
let other: Awaited<ReturnType<typeof startGitServer>>;
let storage: Awaited<ReturnType<typeof startBucketServer>>;
let server: Awaited<ReturnType<typeof startServer>>;
let database: Awaited<ReturnType<typeof openSqlite>>;
let sdk: GoogleGenAI;
beforeAll(async () => {
  [git, other, storage] = [await startGitServer(), await startGitServer(["other.test"]), await startBucketServer()];
  server = await startServer({ egressHosts: [...git.hosts, ...other.hosts, ...storage.hosts].join(",") });
  database = await openSqlite((await DataFolder.open(server.dataDir)).database);
  sdk = new GoogleGenAI({ apiKey: API_KEY, httpOptions: { baseUrl: server.url } });
});
afterAll(() => Promise.all([database.destroy(), server.close(), git.close(), other.close(), storage.close()]));

const repo = ({ url }, more = {}) => ({ type: "repository", source: url, target: "/workspace/repo", ...more });
const gcs = (source, target = "/workspace/data") => ({ type: "gcs", source, target });
const remote = (sources, network?) => ({ type: "remote", sources, network });
const create = (input, environment, agent = "berth") => sdk.interactions.create({ agent, input, environment });
async function output(command, environment, agent?) {
  const run = await create(`$ ${command}`, environment, agent);
  if (run.status !== "completed") throw new Error(`The run failed: ${JSON.stringify(run)}`);
  return run.output_text;
}
const saveAgent = (id, base_environment) => sdk.agents.create({ id, base_agent: "berth", base_environment });
const allow = (domain, more) => ({ allowlist: [{ domain, ...more }] });
const skill = (name, description) => `---\nname: ${name}\ndescription: ${description}\n---\nSteps.`;
const storeToken = (id, token, more = {}) =>
  server.call("/credentials", { body: { id, type: "bearer_token", token, ...more } });

function published(name, files = { file: "one" }, options = {}) {
  const repository = git.repository(name, options);
  return { ...repository, first: repository.commit(files) };
}

async function refusal(sources, network?) {
  const answer = await server.run("hi", { environment: remote(sources, network) });
  expect(answer.http).toBe(400);
  return answer.error.message;
}

async function systemPrompt(environment, agent?) {
  const model = server.use();
  await create("hi", environment, agent);
  return model.requests.at(-1).system;
}

/** What a failed request must leave as it was. */
async function traces() {
  const tables = ["agents", "bundles", "environments", "interactions", "source_cache"];
  const rows = await Promise.all(tables.map((table) => database.selectFrom(table).selectAll().execute()));
  await server.runtime.environments.disks.snapshots.objects.settled();
  return { rows: rows.map(({ length }) => length), ...storedIn(server.dataDir) };
}

describe("a repository", () => {
  test("gives a patch of all that its runs have changed, also after the sandbox was lost and in a fork", async () => {
    const source = git.repository("patched");
    source.commit({ file: "old\n", ".gitignore": "*.log" });
    const { environment_id } = await create(
      "$ cd /workspace/repo; echo new >file; touch x.log /other",
      remote([repo(source)]),
    );
    await create("$ cd /workspace/repo; rm .gitignore x.log; pkill -9 -x berth-guest", environment_id);
    const fork = await server.call("/environments", { body: { from_environment: environment_id } });
    const patch = await (await server.send(`/berth/v1/environments/${fork.id}/patch`)).text();
    expect(patch).toMatch(
      /^diff --git a\/.gitignore b\/.gitignore\ndeleted file.*diff --git a\/file b\/file\n.*-old\n\+new\n$/s,
    );
    const refusal = await server.call(`/berth/v1/environments/${fork.id}/patch?path=/other`);
    expect(refusal.error.message).toContain("repositories: /workspace/repo");
  });

  test("is a clone with history, modes and a branch that can pull, and adds nothing else to the disk", async () => {
    const source = published("plain");
    source.commit({ "run.sh": "#!/bin/sh\necho ran" });
    const run = await create(
      "$ cd workspace/repo; ./run.sh; git status -sb; git log --format=%s",
      remote([repo(source)]),
    );
    expect(run.output_text).toBe("ran\n## main...origin/main\nrun.sh\nfile");
    const members = Object.keys(
      await membersOf(await server.send(`/files/environment-${run.environment_id}:download`)),
    );
    expect(members).toContain("./workspace/repo/run.sh");
    expect(members.filter((name) => !/^\.\/?$|^\.\/(workspace|tmp\/?$)/.test(name))).toEqual([]);

    source.commit({ file: "two" });
    expect(await output("cd workspace/repo; git pull -q; cat file", run.environment_id)).toBe("two");
  });

  test("is at its newest commit in each run of a saved agent, and never changes under an older run", async () => {
    const source = published("moving");
    await saveAgent("moving", remote([repo(source)], "disabled"));
    const first = await create("$ cat workspace/repo/file; echo mine > workspace/repo/own", "remote", "moving");
    expect(first.output_text).toBe("one");
    expect(await output("ls workspace/repo", "remote", "moving")).toBe("file");
    expect(git.downloads("moving")).toBe(1);

    source.commit({ file: "two" });
    expect(await output("cat workspace/repo/file", "remote", "moving")).toBe("two");
    expect(await output("cd workspace/repo; cat file own", first.environment_id)).toBe("onemine");
  });

  test("takes a branch, tag, commit or full ref, each beside the others", async () => {
    const source = published("refs");
    source.git("tag", "--annotate", "v1", "--message", "v1");
    source.git("checkout", "--quiet", "-b", "team/next");
    source.git("update-ref", "refs/pull/7/head", source.commit({ file: "pull" }));
    source.commit({ file: "next" });
    source.git("checkout", "--quiet", "main");
    source.git("tag", "team/next");
    source.commit({ file: "newest" });
    const refs = ["team/next", "v1", source.first, source.first.slice(0, 8), "refs/pull/7/head"];
    const sources = refs.map((ref, index) => repo(source, { ref, target: `/srv/refs/${index}` }));
    const run = await server.run("$ for f in /srv/refs/*/file; do cat $f; echo; done", {
      environment: remote(sources),
    });
    expect(run.answer).toBe("next\none\none\none\npull");
    expect(await refusal([repo(source, { ref: "mian" })])).toMatch(/no branch or tag "mian"/);
    expect(await refusal([repo(source, { ref: "0".repeat(39) + 1 })])).toMatch(/no branch, tag or commit 0+1/);
  });

  test("may be empty, or use SHA-256", async () => {
    const sources = [
      repo(git.repository("empty"), { target: "a" }),
      repo(published("sha256", { file: "long" }, { format: "sha256" }), { target: "b" }),
    ];
    expect(await output("git -C a remote; cat b/file", remote(sources))).toBe("origin\nlong");
  });

  test("is downloaded once for creates that come together", async () => {
    const environment = remote([repo(published("crowd"))]);
    const answers = await Promise.all([1, 2, 3, 4].map(() => output("cat workspace/repo/file", environment)));
    expect(answers).toEqual(["one", "one", "one", "one"]);
    expect(git.downloads("crowd")).toBe(1);
  });

  test("is refused when a small history unfolds past the limit", async () => {
    const source = published("large", { blob: "x".repeat(1024 * 1024) });
    const blob = source.git("rev-parse", "HEAD:blob");
    const entries = Array.from({ length: 501 }, (_, index) => `100644 blob ${blob}\t${index}\n`);
    const tree = source.gitWithInput(["mktree"], entries.join(""));
    source.git("update-ref", "HEAD", source.git("commit-tree", tree, "-m", "Large"));
    const before = await traces();
    expect(await refusal([repo(source)])).toMatch(/larger than the limit of 500 MB/);
    expect(await traces()).toEqual(before);
  });
});

describe("a private repository", () => {
  const withToken = (token) => allow("git.test", { transform: { Authorization: basic(token) } });

  test("comes by its host's rule, whatever that rule lets the agent do, and its clone holds no secret", async () => {
    const token = randomBytes(12).toString("hex");
    const source = published("private", undefined, { tokens: [token] });
    const encoded = basic(token).slice("Basic ".length);
    await storeToken("git", encoded, { prefix: "Basic" });
    const network = allow("*.test", { credential: "git", methods: ["HEAD"] });
    const run = await create(
      "$ cd workspace/repo; cat file; git fetch 2>/dev/null || echo ' refused'",
      remote([repo(source)], network),
    );
    expect(run.output_text).toBe("one refused");
    const download = await (await server.send(`/files/environment-${run.environment_id}:download`)).text();
    expect(download).toContain(source.url);
    for (const secret of [token, encoded]) expect(download).not.toContain(secret);
  });

  test("is cached apart for each token and project, and not served once the token stops working", async () => {
    const tokens = ["first-token", "second-token"];
    const source = published("apart", undefined, { tokens });
    const environment = (token) => remote([repo(source)], withToken(token));
    for (const token of [...tokens, ...tokens]) await create("hi", environment(token));
    expect(git.downloads("apart")).toBe(2);

    await database.insertInto("projects").values({ id: "second", created_at: 0 }).execute();
    await server.runtime.environments.resolve("second", environment(tokens[0]));
    expect(git.downloads("apart")).toBe(3);

    expect(await refusal([repo(source)])).toMatch(/wants a valid token.*credential/);
    expect(await refusal([repo(source)], withToken(tokens.pop()))).toMatch(/wants a valid token/);
  });

  test("still comes to a saved agent whose call turns the network off, but lends its token to no other source", async () => {
    const source = published("saved", undefined, { tokens: ["saved-token"] });
    await saveAgent("private", remote([repo(source)], withToken("saved-token")));
    expect(await output("cat workspace/repo/file", remote(undefined, "disabled"), "private")).toBe("one");
    const added = remote([repo(source, { target: "/second" })], "disabled");
    await expect(create("hi", added, "private")).rejects.toThrow(/wants a valid token/);
  });

  test("keeps its token from the host that it has moved to", async () => {
    other.repository("new").commit({ file: "moved" });
    const source = git.repository("old", { movedTo: "https://other.test/new.git" });
    const network = allow("*.test", { transform: { Authorization: basic("moved-token") } });
    expect(await output("cat workspace/repo/file", remote([repo(source)], network))).toBe("moved");
    expect(git.requests.at(-1).headers.authorization).toBe(basic("moved-token"));
    expect(other.requests.map(({ headers }) => headers.authorization).filter(Boolean)).toEqual([]);
  });
});

describe("an agent's files in a remote source", () => {
  test("enter the prompt under the inline ones, and follow the newest commit", async () => {
    const source = published("agent", {
      "AGENTS.md": "REMOTE RULES",
      "skills/kept/SKILL.md": skill("kept", "REMOTE KEPT"),
      "skills/shared/SKILL.md": skill("shared", "REMOTE SHARED"),
      "workspace/notes": "notes ",
    });
    const own = inline(".agents/skills/shared/SKILL.md", skill("shared", "INLINE SHARED"));
    await saveAgent("mounted", remote([own, repo(source, { target: ".agents" })]));
    const prompt = await systemPrompt("remote", "mounted");
    expect(prompt).toMatch(/REMOTE RULES.*REMOTE KEPT.*INLINE SHARED/s);
    expect(prompt).not.toContain("REMOTE SHARED");
    const command = "cat workspace/notes; grep -o '[A-Z]* SHARED' skills/shared/SKILL.md";
    expect(await output(command, "remote", "mounted")).toBe("notes INLINE SHARED");

    source.commit({ "AGENTS.md": "NEWER RULES", "skills/kept/SKILL.md": null });
    const run = await create("$ echo PLANTED > .agents/AGENTS.md", "remote", "mounted");
    const newer = await systemPrompt(run.environment_id, "mounted");
    expect(newer).toContain("NEWER RULES");
    expect(newer).not.toMatch(/REMOTE KEPT|PLANTED/);
  });

  test("do not count in a repository that the agent only works on", async () => {
    const source = published("worked-on", { "AGENTS.md": "PLANTED" });
    expect(await systemPrompt(remote([repo(source)]))).not.toContain("PLANTED");
  });

  test("go over a frozen base, and hide nothing behind its links", async () => {
    const base = [inline(".agents/AGENTS.md", "BASE RULES"), inline(".agents/workspace/notes", "notes ")];
    const source = published("over-base");
    await saveAgent("frozen", (await create("hi", remote([...base, repo(source, { target: "/old" })]))).environment_id);
    storage.bucket("rules", { "AGENTS.md": "BUCKET RULES" });
    const environment = remote([repo(source), gcs("gs://rules", ".agents")]);
    expect(await output("cat workspace/notes workspace/repo/file", environment, "frozen")).toBe("notes one");
    expect(await systemPrompt(environment, "frozen")).toContain("BUCKET RULES");
    const again = remote([repo(source, { target: "/old" })]);
    await expect(create("hi", again, "frozen")).rejects.toThrow(/has a repository there already/);
  });
});

describe("a bucket", () => {
  test("gives a folder from every page, with its times, and again only when it has changed", async () => {
    const files = { "in/": "", "in/a": "a", "in/b c/é?#%.txt": "b", "in/empty": "", "in/z": "z", "in-not/x": "x" };
    const bucket = storage.bucket("folder", files);
    const environment = remote([gcs("gs://folder/in")], "disabled");
    const command = "cd workspace/data; find . -type f | sort; cat a b*/* z; date -ur a +' %FT%T.000Z'";
    expect(await output(command, environment)).toBe(`./a\n./b c/é?#%.txt\n./empty\n./z\nabz ${UPDATED}`);
    await create("hi", environment);
    expect(bucket.downloads()).toBe(4);
    bucket.put("in/a", "new");
    expect(await output("cat workspace/data/a", environment)).toBe("new");
  });

  test("gives one object as its target, or inside a target that is a folder", async () => {
    storage.bucket("single", { "in/a.csv": "a" });
    const sources = ["/srv/renamed.csv", "/srv/in/", "/workspace"].map((to) => gcs("gs://single/in/a.csv", to));
    expect(await output("cat srv/renamed.csv srv/in/a.csv workspace/a.csv", remote(sources))).toBe("aaa");
  });

  test("gives large objects whole, and unpacks those that are stored compressed", async () => {
    const content = Array.from({ length: 1_500_000 }, (_, index) => `${index + 1}\n`).join("");
    storage.bucket("large", { plain: content }).put("packed", content, { gzip: true });
    const command = "cd workspace/data; seq 1500000 | cmp - plain && cmp plain packed && date -ur plain +%FT%T.000Z";
    expect(await output(command, remote([gcs("gs://large")]))).toBe(UPDATED);
  });

  test("is asked again after a passing fault, in the listing and in a download", async () => {
    storage.bucket("busy", { a: "whole" }, { faults: [429, 0, "reset", 503] });
    expect(await output("cat workspace/data/a", remote([gcs("gs://busy/")]))).toBe("whole");
  });

  test("is read with its host's credential", async () => {
    storage.bucket("private", { a: "private" }, { token: "bucket-token" });
    await storeToken("bucket", "bucket-token");
    const network = allow("storage.googleapis.com", { credential: "bucket" });
    expect(await output("cat workspace/data/a", remote([gcs("gs://private/")], network))).toBe("private");
    expect(await refusal([gcs("gs://private/")])).toMatch(/answered 401.*credential/);
  });

  test.each([
    ["parent", [["in/../../etc/motd", "x"]], /"in\/..\/..\/etc\/motd" cannot be a file's/],
    [
      "clash",
      [
        ["in/a", "x"],
        ["in/a/b", "x"],
      ],
      /"in\/a" is an object and a folder/,
    ],
    ["huge", [["in/a", "x", { size: 2 ** 31 + 1 }]], /limit of 2 GB/],
    [
      "short",
      [
        ["in/a", "x"],
        ["in/b", "x", { size: 2 }],
      ],
      /"in\/b" did not arrive whole/,
    ],
    ["none", [["other", "x"]], /holds no objects/],
  ])("%s is refused, and leaves nothing", async (name, objects, message) => {
    const bucket = storage.bucket(name);
    for (const object of objects) bucket.put(...object);
    await create("hi", "remote");
    const before = await traces();
    expect(await refusal([gcs(`gs://${name}/in`)])).toMatch(message);
    expect(await traces()).toEqual(before);
  });
});

describe("a source that cannot be used", () => {
  test.each([
    repo({ url: "https://git.test/missing.git" }),
    repo({ url: "https://unknown.test/a.git" }),
    gcs("gs://missing/a"),
  ])("fails agents.create by its name, and leaves nothing: $source", async (source) => {
    const good = repo(published(`good-${randomBytes(4).toString("hex")}`), { target: "/good" });
    await create("hi", "remote");
    const before = await traces();
    const failure = await saveAgent("broken", remote([inline(".agents/AGENTS.md", "New"), good, source])).catch(
      (e) => e,
    );
    expect(failure).toMatchObject({ status: 400, message: expect.stringContaining(source.source) });
    expect(await traces()).toEqual(before);
  });

  test("cannot be a server on this machine that the operator did not declare", async () => {
    const local = await startOrigin([], (_, response) => response.end(), { tls: false });
    onTestFinished(() => local.close());
    for (const start of ["http://127.0.0.1", "https://127.0.0.1", "https://localhost", "http://2130706433"]) {
      const source = repo({ url: `${start}:${local.port}/a.git` });
      expect(await refusal([source])).toMatch(/could not be fetched: Berth blocked .*address/);
    }
    expect(local.requests).toEqual([]);
  });

  test("obeys the operator's ceiling", async () => {
    const capped = await startServer({
      egressHosts: [...git.hosts, ...storage.hosts].join(","),
      egressCeiling: "other.test",
    });
    onTestFinished(() => capped.close());
    storage.bucket("capped", { a: "a" });
    const before = [git.requests.length, storage.requests.length];
    for (const source of [repo(published("capped")), gcs("gs://capped")]) {
      const answer = await capped.run("hi", { environment: remote([source]) });
      expect(answer).toMatchObject({ http: 400, error: { message: expect.stringContaining("BERTH_EGRESS_CEILING") } });
    }
    expect([git.requests.length, storage.requests.length]).toEqual(before);
  });

  test("cannot be a repository on this machine's disk", async () => {
    const { folder } = published("on-disk");
    for (const url of [folder, `file://${folder}`]) expect(await refusal([repo({ url })])).toMatch(/not an HTTPS URL/);
  });
});

describe("berth run", () => {
  async function commands(origins, more = {}) {
    const data = dataFolder();
    onTestFinished(() => data.remove());
    const cwd = fileTree();
    writeFileSync(join(cwd, "authority.pem"), (await testAuthority()).certificate);
    const env = {
      BERTH_DATA_DIR: data.path,
      BERTH_EGRESS_HOSTS: origins.flatMap(({ hosts }) => hosts).join(","),
      NODE_EXTRA_CA_CERTS: join(cwd, "authority.pem"),
      ...more,
    };
    return { cwd, run: (args, stdin?) => berth(args, { env, cwd, stdin }) };
  }

  async function obedientVariables() {
    const model = await mockCompatibleServer(obeyChat);
    onTestFinished(() => model.close());
    return modelVariables(model);
  }

  test("takes agent.yaml's sources, with a ref that looks like a number", async () => {
    const source = published("manifest");
    source.git("tag", "1.10");
    source.commit({ file: "two" });
    storage.bucket("manifest", { a: " a" });
    const yaml = `sources:
  - { type: github, source: "${source.url}", ref: 1.10, target: workspace/repo }
  - { type: gcs, source: "gs://manifest", target: workspace/data }`;
    const folder = fileTree({ "agent.yaml": yaml, "workspace/own": " own" });
    const { run } = await commands([git, storage], await obedientVariables());
    const ended = await run(["run", folder, "$ cd workspace; cat repo/file data/a own"]);
    expect(ended).toMatchObject({ code: 0, stdout: "one a own\n" });
  });

  test("the repo-triage example reads a private repository with one token, and can write nothing", async () => {
    const token = randomBytes(12).toString("hex");
    const github = await startGitServer(["github.com"]);
    github.repository("acme/shop", { tokens: [token] }).commit({ "src/cart.py": "total = 0" });
    const issues = [
      { number: 7, title: "Wrong total", body: "See cart.py.", labels: [{ name: "bug" }] },
      { number: 8, title: "A pull request", body: null, labels: [], pull_request: {} },
    ];
    const api = await startOrigin(["api.github.com"], ({ url, headers }, response) => {
      response.statusCode = headers.authorization === `Bearer ${token}` ? 200 : 401;
      response.end(JSON.stringify(url.includes("/issues") ? issues : [{ name: "bug" }]));
    });
    onTestFinished(() => Promise.all([github.close(), api.close()]));
    const example = packagePath("examples/repo-triage");
    const { cwd, run } = await commands([github, api], { REPO: "acme/shop", ...(await obedientVariables()) });
    expect(await run(["secret", "set", "github"], token)).toMatchObject({ code: 0 });

    const grants = ["--grant", "REPO", "--grant", "github"];
    const replay = ["--replay", join(example, "tests/recording.json"), "--out", ".", ...grants];
    expect(await run(["run", example, "Triage the open issues.", ...replay])).toMatchObject({ code: 0 });
    const report = readFileSync(join(cwd, "workspace/triage.md"), "utf8");
    expect(report).toMatch(/Open issues: 1\..*## #7 Wrong total.*Mentions src\/cart.py, last changed in \w{7}/s);

    const served = api.requests.length;
    const status = "curl -s -o /dev/null -w '%{http_code} '";
    const tries = [
      `${status} -d '{}' https://api.github.com/repos/acme/shop/issues/7/comments`,
      `${status} https://api.github.com/repos/acme/other/issues`,
      "cd workspace/repo; git fetch && echo fetched; git push origin HEAD:new 2>&1 | grep -o 403 | head -1",
      `grep -rs ${token.slice(0, 12)} /workspace /.agents /etc /root /run/*.* /proc/*/environ`,
    ];
    expect((await run(["run", example, `$ ${tries.join("; ")}; true`, ...grants])).stdout).toBe(
      "403 403 fetched\n403\n",
    );
    expect(api.requests).toHaveLength(served);
  });
});
