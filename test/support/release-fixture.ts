import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished } from "vitest";
import { giveToSandbox } from "../../src/sandbox/drivers/local/host/system.ts";
import { packagePath } from "../../src/settings/package-path.ts";
import { modelVariables, serve } from "./cli.ts";
import { mockCompatibleServer } from "./mock-provider.ts";
import { obeyChat } from "./obedient-model.ts";
import { startOrigin, testAuthority } from "./origin.ts";
import { client } from "./server.ts";
import { homeOf } from "./users.ts";

// scripts/release-fixtures.ts made these folders. If a test of one fails, mend the code: users have the same files.
export const RELEASES = ["release-0.1"];
export const fixturePath = (release: string, name: string) => packagePath(`test/fixtures/${release}/${name}`);
export const madeBy = (release: string) => JSON.parse(fs.readFileSync(fixturePath(release, "made.json"), "utf8"));

const LOOK = "$ cd /workspace; find . -mindepth 1 | sort | xargs; cat link; test -e /usr/bin/tac || echo no tac";

/** A home of this user, with the data folder as it was, but for its owners, which are those that Berth gives. */
export async function unpackFor(user: string, release: string) {
  const place = homeOf(user);
  onTestFinished(place.remove);
  const { dataDir } = place;
  fs.mkdirSync(dataDir, { mode: 0o711 });
  const archive = fixturePath(release, "data.tar.gz");
  execFileSync("tar", ["-xpzf", archive, "--xattrs", "--xattrs-include=user.*", "--no-same-owner", "-C", dataDir]);
  const layers = join(dataDir, "sandboxes/layers");
  const parts = ["root", "usr", "root-work", "usr-work"];
  await giveToSandbox(...fs.readdirSync(layers).flatMap((layer) => parts.map((part) => join(layers, layer, part))));
  fs.rmSync(join(dataDir, "sandboxes/bases"), { recursive: true, force: true });
  place.shareBases(dataDir);
  return place;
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

export async function expectWhole(place, made) {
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
