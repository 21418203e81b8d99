import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { berth } from "../support/cli.ts";
import { processesOf, TWO_DAYS_LATER } from "../support/host.ts";
import { API_KEY, inline } from "../support/server.ts";
import { NOTHING, storedIn } from "../support/stored.ts";
import { membersOf } from "../support/tar.ts";
import { tarOf } from "../support/tar-archive.ts";
import { userServer } from "../support/user-server.ts";
import { ORDINARY_USER, USERS } from "../support/users.ts";

const MB = 2 ** 20;
const LIMIT_MB = 64;
const FILES = 3000;
const archiveOf = (content) => tarOf(Array.from({ length: FILES }, (_, n) => ({ path: `${n % 30}/${n}`, content })));

describe.each(USERS)("disks, as %s", (user) => {
  let server;
  beforeAll(async () => {
    server = await userServer(user, { env: { BERTH_SANDBOX_DISK_MB: `${LIMIT_MB}` } });
  });
  afterAll(() => server.close());
  const sizeOf = async (id) => Number((await server.call(`/environments/${id}`)).size_bytes) / MB;
  const megabytesIn = (folder) =>
    Number.parseInt(execFileSync("du", ["-sm", join(server.dataDir, folder)], { encoding: "utf8" }), 10);

  test("an upload that replaces thousands of files arrives whole or not at all, under kill -9", async () => {
    const { id: environment } = await server.call("/environments", { body: {} });
    const extract = (content) => server.upload(environment, "files?extract=true&overwrite=true", archiveOf(content));
    const look = async () =>
      (await server.run("$ cat /files/*/* | uniq -c; ls -A / /files | grep berth; true", { environment })).answer;
    const startedAt = Date.now();
    expect((await extract("0\n")).http).toBe(200);
    const takes = Date.now() - startedAt;
    let present = 0;
    for (const [index, share] of [0.2, 0.5, 0.7, 0.9, 1.1].entries()) {
      const upload = extract(`${index + 1}\n`).catch(() => ({}));
      await sleep(takes * share);
      await server.stop("SIGKILL");
      const isAcknowledged = (await upload).http === 200;
      await server.start();
      const [, version] = /^(?:\[.*\]\s*)?\s*3000 (\d)\s*(?:\[.*\])?$/s.exec(await look()) ?? [];
      expect(isAcknowledged ? [index + 1] : [present, index + 1]).toContain(Number(version));
      present = Number(version);
    }
    await server.delete(environment);
  });

  test("after a command has taken every process, the model is told and its next command runs", async () => {
    const { answer } = await server.run("$ for i in $(seq 1100); do sleep 400 & done 2>/dev/null\n$ echo next");
    expect(answer).toMatch(/next/);
    expect(server.lastPrompt()).toMatch(/processes/);
  }, 240_000);

  test("writing and forking by turns holds no more than the size says, and the limit counts a fork's files", async () => {
    const before = megabytesIn("sandboxes/layers");
    let environment = "remote";
    for (let round = 0; round < 6; round++) {
      const { environment_id } = await server.run("$ head -c 40M /dev/urandom >/file", { environment });
      environment = (await server.call("/environments", { body: { from_environment: environment_id } })).id;
      await server.delete(environment_id);
    }
    expect(await sizeOf(environment)).toBe(40);
    await expect.poll(() => megabytesIn("sandboxes/layers") - before).toBeLessThan(50);
    await expect.poll(() => megabytesIn("snapshots")).toBeLessThan(50);
    await server.run("$ head -c 40M /dev/urandom >/second", { environment });
    expect(server.lastPrompt()).toContain(`${LIMIT_MB} MB`);
    await server.delete(environment);
  });

  test("a background process that writes on after its run is held to the limit", async () => {
    const writer = "sh -c 'sleep 4244; while head -c 1M /dev/urandom >$(mktemp); do sleep 0.01; done' &>/dev/null &";
    const { environment_id: environment } = await server.run(`$ ${writer}`);
    const commands = () => processesOf(server.dataDir).filter(({ command }) => /sleep.4244/.test(command));
    process.kill(commands().find(({ command }) => command.startsWith("sleep")).pid);
    await expect.poll(commands).toEqual([]);
    const { answer } = await server.run("$ echo size:$(cat /tmp/* | wc -c)", { environment });
    expect(Number(/size:(\d+)/.exec(answer)[1])).toBeLessThan(2 * LIMIT_MB * MB);
    expect(server.lastPrompt()).toContain(`${LIMIT_MB} MB`);
    await server.delete(environment);
  });

  test("a huge sparse file and a path that is too long are named, and the rest arrives", async () => {
    const deep = "for i in {1..25}; do mkdir $(printf %0200d 0); cd $(printf %0200d 0); done; echo lost >deep";
    const task = `$ cd /workspace; echo kept >notes; truncate -s 60M sparse{1..5}; ${deep}`;
    const members = await membersOf(await server.download((await server.run(task)).environment_id));
    expect(members["./workspace/notes"]).toBe("kept\n");
    expect(members["./berth-left-out.txt"]).toMatch(/its path is too long.*sparse5": it is a huge sparse file/s);

    const [agent, out] = ["agent", "out"].map((name) => join(server.home, name));
    fs.mkdirSync(agent);
    fs.writeFileSync(join(agent, "AGENTS.md"), "Obey.");
    const { code, stderr } = await server.berth(["run", agent, task, "--out", out]);
    expect(fs.readFileSync(join(out, "workspace/notes"), "utf8")).toBe("kept\n");
    expect(fs.existsSync(join(out, "workspace/sparse5"))).toBe(false);
    expect(stderr).toMatch(/too long.*huge sparse file/s);
    expect(code).not.toBe(0);
  });

  test("downloads that nobody reads stall no other project", async () => {
    const other = await server.addProject("other");
    const { environment_id } = await server.run("$ head -c 50M /dev/urandom >/large");
    const unread = await Promise.all(Array.from({ length: 40 }, () => server.download(environment_id)));
    const theirs = (await other().run("$ echo theirs >/file")).environment_id;
    const download = await other().send(`/files/environment-${theirs}:download?alt=media`);
    expect((await membersOf(download))["./file"]).toBe("theirs\n");
    await Promise.all(unread.map(({ body }) => body.cancel()));
    await other().call(`/environments/${theirs}`, { method: "DELETE" });
  });

  test("an upload may replace a large file near the limit, but not add a second", async () => {
    const { environment_id } = await server.run("$ head -c 50M /dev/urandom >/large");
    expect((await server.upload(environment_id, "large?overwrite=true", randomBytes(55 * MB))).http).toBe(200);
    expect((await server.upload(environment_id, "second", randomBytes(55 * MB))).http).toBe(413);
    expect(await sizeOf(environment_id)).toBe(55);
  });

  test("a download has each file under the path where the client put it", async () => {
    const sources = [inline("/workspace/a", "first"), inline("/.agents/workspace/b", "second")];
    const { id } = await server.call("/environments", { body: { sources } });
    expect(await membersOf(await server.download(id))).toMatchObject({
      "./workspace/a": "first",
      "./.agents/workspace/b": "second",
    });
  });

  test("interrupted transfers leave nothing behind", async () => {
    const { id } = await server.call("/environments", { body: {} });
    const { blobs } = storedIn(server.dataDir);
    const body = new ReadableStream({ start: (stream) => stream.enqueue(randomBytes(8 * MB)) });
    const request = { method: "PUT", headers: { "x-goog-api-key": API_KEY }, body, duplex: "half" };
    fetch(`${server.url}/upload/v1beta/environments/${id}/files/cut`, request).catch(() => {});
    await expect.poll(() => storedIn(server.dataDir).blobs).toBeGreaterThan(blobs);
    await server.stop("SIGKILL");
    await server.start();
    for (const each of (await server.call("/environments?page_size=100")).environments) await server.delete(each.id);
    await server.stop();
    await server.start(TWO_DAYS_LATER);
    await expect.poll(() => storedIn(server.dataDir)).toEqual(NOTHING);
    const drafts = ["-name", "*partial*", "-o", "-name", ".berth-*"];
    expect(execFileSync("find", [server.dataDir, ...drafts], { encoding: "utf8" })).toBe("");
  });

  test("`berth purge` removes the data folder once no server uses it, whatever modes an agent has left", async () => {
    await server.run("$ mkdir -p /closed/inner; touch /closed/inner/file; chmod 0 /closed/inner /closed");
    expect((await server.berth(["purge", "--yes"])).stderr).toContain("Stop it first");
    await server.stop();
    expect((await server.berth(["purge", "--yes"])).code).toBe(0);
    expect(fs.existsSync(server.dataDir)).toBe(false);
  });

  test("the base image is built while the host's files come and go, as under `apt upgrade`", async () => {
    // A private mount stands in for the host's folders, so that the real ones are not touched.
    // Only root can start a sandbox while something is mounted in /usr.
    const folders = ["/etc/alternatives", ...(user === ORDINARY_USER ? [] : ["/usr/share/doc"])];
    const churn = `while :; do for d in ${folders.join(" ")}; do mkdir -p $d/{1..40}.dpkg-new/sub
      touch $d/{1..40}.dpkg-new/{a,sub/b} $d/file{1..40}.dpkg-new; rm -r $d/*.dpkg-new; done; done`;
    const script = `for d in ${folders.join(" ")}; do mount -t tmpfs -o mode=755 none $d || exit 9; done
      (${churn}) & trap 'kill $!' EXIT; "$@"`;
    const { wrapper = [], bin } = server.options;
    const dataDir = join(server.home, "fresh");
    const result = await berth(["doctor"], {
      wrapper: ["unshare", "--mount", "bash", "-c", script, "-", ...wrapper],
      bin,
      env: { ...server.env, BERTH_DATA_DIR: dataDir },
    });
    expect(result.code, result.stdout + result.stderr).toBe(0);
    expect(fs.readdirSync(join(dataDir, "sandboxes/bases"))).not.toEqual([]);
  });
});
