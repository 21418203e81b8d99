import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { describe, expect, onTestFinished, test } from "vitest";
import { giveToSandbox, IS_ROOT, removeTree } from "../src/sandbox/drivers/local/host/system.ts";
import { packagePath } from "../src/settings/package-path.ts";
import { berth, modelVariables, serve } from "./support/cli.ts";
import { dataFolder } from "./support/data-folder.ts";
import { fileTree } from "./support/file-tree.ts";
import { mockCompatibleServer } from "./support/mock-provider.ts";
import { obeyChat } from "./support/obedient-model.ts";
import { startOrigin, testAuthority } from "./support/origin.ts";
import { shareBaseImages } from "./support/sandbox.ts";
import { client } from "./support/server.ts";

// scripts/release-fixtures.ts made these folders. If a test here fails, mend the code: users have the same files.
const RELEASES = ["release-0.1"];
const ORDINARY_ID = 61_236;
const LOOK = "$ cd /workspace; find . -mindepth 1 | sort | xargs; cat link; test -e /usr/bin/tac || echo no tac";

/** A folder of the user who runs the tests or, as root can arrange, of an ordinary one. */
function homeOf(user) {
  const home = fs.mkdtempSync(join(tmpdir(), "berth-stored-"));
  onTestFinished(() => removeTree(home));
  fs.chmodSync(home, 0o755);
  const dataDir = join(home, "data");
  if (user === "this user") return { home, dataDir, options: {} };
  fs.mkdirSync(join(home, "berth"));
  // The checkout may be in a home that is closed to the user, so a private mount shows it elsewhere.
  const drop = `mount --bind "$0" "$1" && shift && exec setpriv --reuid=${ORDINARY_ID} --regid=${ORDINARY_ID} --clear-groups "$@"`;
  const wrapper = ["unshare", "--mount", "sh", "-c", drop, packagePath(""), join(home, "berth")];
  return { home, dataDir, options: { wrapper, bin: join(home, "berth/bin/berth.js") } };
}

/** Puts the folder back as it was, but for its owners, which are those that Berth gives when this user runs it. */
async function unpack(archive, { home, dataDir, options }) {
  fs.mkdirSync(dataDir, { mode: 0o711 });
  execFileSync("tar", ["-xpzf", archive, "--xattrs", "--xattrs-include=user.*", "--no-same-owner", "-C", dataDir]);
  if (options.wrapper) return execFileSync("chown", ["-hR", `${ORDINARY_ID}:${ORDINARY_ID}`, home]);
  const layers = join(dataDir, "sandboxes/layers");
  const parts = ["root", "usr", "root-work", "usr-work"];
  await giveToSandbox(...fs.readdirSync(layers).flatMap((layer) => parts.map((part) => join(layers, layer, part))));
}

async function start({ home, dataDir, options }, key) {
  const posts = [];
  const receive = async (request, response) => {
    posts.push({ headers: request.headers, body: await text(request) });
    response.end();
  };
  const model = await mockCompatibleServer(obeyChat);
  const origin = await startOrigin(["api.test"], (_, response) => response.end("reached"));
  const receiver = await startOrigin(["hooks.test"], receive, { tls: false });
  fs.writeFileSync(join(home, "ca.pem"), (await testAuthority()).certificate, { mode: 0o644 });
  if (!options.wrapper) {
    fs.rmSync(join(dataDir, "sandboxes/bases"), { recursive: true, force: true });
    shareBaseImages(join(dataDir, "sandboxes"));
  }
  const env = {
    BERTH_DATA_DIR: dataDir,
    // The fixture's environments have been idle since their release.
    BERTH_ENVIRONMENT_DAYS: "0",
    BERTH_EGRESS_HOSTS: [...origin.hosts, ...receiver.hosts].join(),
    NODE_EXTRA_CA_CERTS: join(home, "ca.pem"),
    ...modelVariables(model),
  };
  const server = await serve({ env, ...options });
  onTestFinished(() => Promise.all([server.stop(), model.close(), origin.close(), receiver.close()]));
  const lastPrompt = () => JSON.stringify(model.requests.at(-1).messages);
  return { api: client(server.url, key), otherProject: server, lastPrompt, origin, posts };
}

async function expectWhole(place, made) {
  const { api, otherProject, lastPrompt, origin, posts } = await start(place, made.key);
  // A later release may add fields.
  for (const [path, shown] of Object.entries(made.shown)) expect(await api.call(path), path).toMatchObject(shown);
  expect((await api.call(`/interactions/${made.deleted.id}`)).http).toBe(404);
  expect((await api.call(`/environments/${made.deleted.environment_id}`)).http).toBe(404);
  expect((await otherProject.call("/agents/saved")).http).toBe(404);

  const turn = { previous_interaction_id: made.second.id, environment: made.second.environment_id };
  expect((await api.run("Go on.", turn)).answer).toMatch(/echo kept >notes.*rm \/usr\/bin\/tac.*Go on/s);
  expect(lastPrompt()).toMatch(/Keep notes\..*The notes skill\..*"role":"tool"[^}]*kept/s);
  expect((await api.run('! delete_file {"path": "/workspace/notes"}', turn)).answer).toMatch(/hook/);
  expect((await api.run(LOOK, turn)).answer).toBe("./doomed ./link ./notes ./old ./old/a\nkept\nno tac");
  const inFork = await api.run(LOOK, { environment: made.fork.environment_id });
  expect(inFork.answer).toBe("./link ./notes ./old ./old/b\nkept\nno tac");

  // The stored authority has dates, which must not decide this test.
  expect((await api.run("$ curl -sS --insecure https://api.test/", turn)).answer).toBe("reached");
  expect(origin.requests[0].headers.authorization).toBe(`Bearer ${made.token}`);

  await api.call(`/triggers/${made.trigger}`, { method: "PATCH", body: { status: "active" } });
  await api.call(`/triggers/${made.trigger}/executions`, { body: {} });
  await expect.poll(() => posts).toHaveLength(1);
  const { data } = new Webhook(made.signingSecret).verify(posts[0].body, posts[0].headers);
  expect((await api.call(`/interactions/${data.id}`)).steps.at(-1).content[0].text).toBe("kept");
  expect(lastPrompt()).toContain("Version two.");

  await api.call("/berth/v1/agents/saved:rollback", { body: {} });
  expect((await api.run("$ ls /workspace/doomed", { agent: "saved" })).answer).toBe("/workspace/doomed");
  expect(lastPrompt()).toContain("Version one.");
}

describe.each(RELEASES)("what %s stored", (release) => {
  const fixture = (name) => packagePath(`test/fixtures/${release}/${name}`);
  const made = JSON.parse(fs.readFileSync(fixture("made.json"), "utf8"));

  test.each(IS_ROOT ? ["this user", "an ordinary user"] : ["this user"])("the data folder serves %s", async (user) => {
    const place = homeOf(user);
    await unpack(fixture("data.tar.gz"), place);
    await expectWhole(place, made);
  });

  test("the backup restores", async () => {
    const place = homeOf("this user");
    expect(await berth(["restore", fixture("backup.tar.gz"), "--data-dir", place.dataDir])).toMatchObject({ code: 0 });
    await expectWhole(place, made);
  });

  test("the recordings of a run and of a test replay", async () => {
    const data = dataFolder();
    onTestFinished(data.remove);
    const cwd = fileTree();
    fs.cpSync(fixture("recorded"), cwd, { recursive: true });
    const options = { cwd, env: { BERTH_DATA_DIR: data.path } };
    expect(await berth(["test", "--replay"], options)).toMatchObject({
      code: 0,
      stderr: expect.stringContaining("1 passed"),
    });
    await berth(["run", "Count.", "--replay", "tests/recording.json", "--out", "out"], options);
    expect(fs.readFileSync(join(cwd, "out/workspace/count"), "utf8")).toBe("2\n");
  });

  test("the lock installs what it pins, and its installed skills still fit it", async () => {
    const home = fileTree();
    const cwd = join(home, "agent");
    fs.cpSync(fixture("agent"), cwd, { recursive: true });
    fs.writeFileSync(join(home, ".gitconfig"), `[url "file://${home}/"]\ninsteadOf=https://git.test/\n`);
    execFileSync("git", ["clone", "--quiet", "--bare", fixture("skills.bundle"), join(home, "skills.git")]);
    const install = (...flags) => berth(["install", ...flags], { cwd, env: { HOME: home } });

    expect(await install("--frozen", "--offline")).toMatchObject({ code: 0 });
    fs.rmSync(join(cwd, "skills"), { recursive: true });
    expect(await install("--frozen")).toMatchObject({ code: 0 });
    expect(fs.readdirSync(join(cwd, "skills"))).toEqual(["chart", "report", "style"]);
    expect(execFileSync(join(cwd, "skills/chart/draw.sh"), { encoding: "utf8" })).toBe("1.2.0\n");
    expect(await install()).toMatchObject({ code: 0 });
    expect(fs.readFileSync(join(cwd, "agents.lock"))).toEqual(fs.readFileSync(fixture("agent/agents.lock")));
  });
});
