import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { textOf } from "../src/protocol/conversation.ts";
import { MAX_PAGE_CHANGES } from "../src/runtime/checkpoints/checkpoints.ts";
import { checkpointClient, describeCheckpoints } from "./support/checkpoint-suite.ts";
import { fileTree } from "./support/file-tree.ts";
import { obedientModel } from "./support/obedient-model.ts";
import { startOrigin } from "./support/origin.ts";
import { inline, startServer } from "./support/server.ts";
import { NOTHING, storedIn } from "./support/stored.ts";

describeCheckpoints("local", startServer, { seeds: [Number(process.env.SEED ?? 1)] });

let berth;
beforeAll(async () => {
  berth = checkpointClient(await startServer());
});
afterAll(() => berth.close());

async function own(flags) {
  const server = await startServer(flags);
  onTestFinished(server.close);
  return checkpointClient(server);
}

const said = (model) =>
  model.requests
    .at(-1)
    .messages.map((message) => JSON.stringify(message))
    .join("\n");

describe("the listing", () => {
  test("numbers every call, names what each changed by any means, and leaves out the steps that changed nothing", async () => {
    const sources = [inline("/workspace/old", "old"), inline("/workspace/gone/a", "a")];
    const { id } = await berth.run(
      `! write_file {"path":"/workspace/new/file","content":"1"}
! no_such_tool {}
$ cd /workspace; touch old; cat old
$ cd /workspace; mv old renamed; rm -r gone; mkdir empty; chmod 700 new; touch $'caf\\xe9'`,
      { environment: { type: "remote", sources } },
    );
    const changes = (listed) =>
      Object.entries(listed).map(([name, change]) => ({ path: `/workspace/${name}`, change }));
    expect(await berth.checkpoints(id)).toEqual([
      { step: 1, changes: changes({ "new/file": "added" }) },
      {
        step: 4,
        changes: changes({
          "caf%E9": "added",
          empty: "added",
          "gone/a": "deleted",
          new: "modified",
          old: "deleted",
          renamed: "added",
        }),
      },
    ]);
  });

  test("counts what a post hook changes as its step's", async () => {
    const hooks = {
      format: { post_tool_execution: [{ hooks: [{ type: "command", command: "echo formatted >/file" }] }] },
    };
    const sources = [inline("/.agents/hooks.json", JSON.stringify(hooks))];
    const { id } = await berth.run("$ echo raw >/file", { environment: { type: "remote", sources } });
    expect(await berth.diff(id, "?path=/file&to=1")).toMatch(/\n\+formatted\n$/);
  });

  test("comes in pages, and a step with very many changes goes on in the next", async () => {
    const { id } = await berth.run(
      `$ touch /a\n$ mkdir /d; cd /d; seq ${MAX_PAGE_CHANGES + 5} | xargs touch\n$ touch /b\n$ touch /c`,
    );
    const pages = [];
    for (let token = ""; token !== undefined; token = pages.at(-1).next_page_token) {
      pages.push(await berth.call(`/berth/v1/interactions/${id}/checkpoints?page_size=2&page_token=${token}`));
    }
    const sizes = pages.map(({ checkpoints }) => checkpoints.map(({ step, changes }) => `${step}: ${changes.length}`));
    expect(sizes).toEqual([["1: 1", `2: ${MAX_PAGE_CHANGES - 1}`], ["2: 6", "3: 1"], ["4: 1"]]);
    const paths = pages.flatMap(({ checkpoints }) =>
      checkpoints.flatMap(({ changes }) => changes.map(({ path }) => path)),
    );
    expect(new Set(paths).size).toBe(MAX_PAGE_CHANGES + 8);
  });
});

describe("the diff", () => {
  test("is one that git applies, with modes, links, odd names, other encodings and missing newlines", async () => {
    const start = {
      edited: "1\n2\n3\n4\n5\n6\n7\n8\n9\n",
      gone: "bye\n",
      tool: "#!/bin/sh\n",
      swapped: "file\n",
      cut: "a\nb\n",
    };
    const sources = Object.entries(start).map(([name, content]) => inline(`/w/${name}`, content));
    const change = `sed -i s/5/five/ edited; rm gone swapped; chmod +x tool; ln -s edited swapped; printf 'a\\nb' >cut; touch empty; printf 'caf\\xe9\\r\\n' >$'odd\\n"\\xe9'; echo x >'sp ace'`;
    const { id } = await berth.run(`$ cd /w; chmod 644 *\n$ cd /w; ${change}`, {
      environment: { type: "remote", sources },
    });
    const input = Buffer.from(await (await berth.send(`/berth/v1/interactions/${id}/diff?from=1`)).arrayBuffer());
    const [applied, expected] = [fileTree(start), fileTree(start)];
    execFileSync("git", ["apply", "-p2", "--whitespace=nowarn"], { cwd: applied, input });
    execFileSync("bash", ["-c", change], { cwd: expected });
    const look = (cwd) =>
      execFileSync("bash", ["-c", "find . ! -type d -printf '%p %y %m %l\\n' -exec cksum {} ';' | sort"], {
        cwd,
        encoding: "latin1",
      });
    expect(look(applied)).toBe(look(expected));
    expect(readFileSync(join(applied, "swapped"), "utf8")).toContain("five");
  });

  test("goes between any two steps, either way, and says of a binary file only that it differs", async () => {
    const { id } = await berth.run("$ echo 1 >/f\n$ echo 2 >/f; head -c 9 /dev/zero >/zeros\n$ echo 3 >/f");
    expect(await berth.diff(id, "?from=3&to=1&path=f")).toBe(
      "diff --git a/f b/f\n--- a/f\n+++ b/f\n@@ -1 +1 @@\n-3\n+1\n",
    );
    expect(await berth.diff(id)).toMatch(
      /\+3\n.*new file mode 100644\nBinary files \/dev\/null and b\/zeros differ\n$/s,
    );
    expect(await berth.diff(id, "?from=2&to=2")).toBe("");
  });

  test.each([
    ["/diff?to=2", "Give one from 0 to 1"],
    ["/diff?from=-1", "step's number"],
    ["/diff?from=", "step's number"],
    ["/checkpoints?page_token=x", "page_token"],
  ])("refuses %s", async (rest, cause) => {
    const { id } = await berth.run("$ true");
    expect(await berth.call(`/berth/v1/interactions/${id}${rest}`)).toMatchObject({
      http: 400,
      error: { message: expect.stringContaining(cause) },
    });
  });
});

describe("an undo", () => {
  test("ends background processes, tells the model's next turn once, and can be undone", async () => {
    const run = await berth.run("$ echo 1 >/a\n$ echo 2 >/b; setsid sleep 4242 &>/dev/null &");
    const { id, environment_id: environment } = run;
    await berth.call(`/upload/v1beta/environments/${environment}/files/uploaded`, { method: "PUT", body: "3" });
    const undo = await berth.undo(id, 1);
    expect(undo).toMatchObject({
      environment_id: environment,
      step: 1,
      changes: { added: 0, modified: 0, deleted: 2 },
      requests: [],
    });
    expect(await berth.diff(undo.id)).toMatch(/^diff --git a\/b b\/b\ndeleted.*a\/uploaded/s);

    const model = berth.use(obedientModel());
    const look = "cat /a /b /uploaded 2>/dev/null; pgrep -cx sleep; true";
    const next = await berth.run(`$ ${look}`, { environment, previous_interaction_id: id });
    expect(await berth.outputs(next.id)).toEqual(["1\n0\n"]);
    expect(said(model)).toMatch(/sleep 4242.*undo.*after tool call 1.*deleted .{1,4}\/b/s);

    expect((await berth.undo(undo.id)).later_interaction_ids).toEqual([next.id]);
    expect(await berth.sh(environment, look)).toBe("1\n2\n30");
    await berth.run("hi", { environment });
    expect(said(model)).not.toContain("undo");
  });

  test("lists what the undone steps and later runs sent, other than reads", async () => {
    const plain = await startOrigin(["api.test", "denied.test"], (_, response) => response.end(), { tls: false });
    const secure = await startOrigin(["tls.test"], (_, response) => response.end());
    onTestFinished(() => Promise.all([plain.close(), secure.close()]));
    const server = await own({ egressHosts: [...plain.hosts, ...secure.hosts].join() });
    const network = { allowlist: [{ domain: "api.test" }, { domain: "tls.test" }] };
    const run = await server.run(
      `$ curl -sd 1 api.test/kept
$ curl -s api.test/read; curl -sd 1 denied.test; for n in 1 2; do curl -sd 1 'api.test/orders?token=secret'; done
$ curl -sk https://tls.test/`,
      { environment: { type: "remote", network } },
    );
    const later = await server.run("$ curl -sX DELETE api.test/orders/1", { environment: run.environment_id });
    const { requests, later_interaction_ids } = await server.undo(run.id, 1);
    expect(later_interaction_ids).toEqual([later.id]);
    expect(requests).toEqual([
      { interaction_id: run.id, step: 2, method: "POST", host: "api.test", path: "/orders", count: 2 },
      { interaction_id: run.id, step: 3, method: "CONNECT", host: "tls.test", count: 1 },
      { interaction_id: later.id, step: 1, method: "DELETE", host: "api.test", path: "/orders/1", count: 1 },
    ]);
  });

  test("is told to the undone conversation, also if another ran first, and once", async () => {
    const { id, environment_id: environment } = await berth.run("$ touch /a");
    await berth.undo(id);
    await berth.run("hi", { environment });
    const model = berth.use(obedientModel());
    const next = await berth.run("hi", { environment, previous_interaction_id: id });
    await berth.run("hi", { environment, previous_interaction_id: next.id });
    const told = model.requests.at(-1).messages.filter(({ role }) => role === "user");
    expect(JSON.stringify(told).match(/An undo has put every file back/g)).toHaveLength(1);
  });

  test("counts the later runs that are deleted or were never stored", async () => {
    const { id, environment_id: environment } = await berth.run("$ touch /a");
    await berth.call(`/interactions/${(await berth.run("$ touch /b", { environment })).id}`, { method: "DELETE" });
    await berth.run("$ touch /c", { environment, store: false });
    const undo = await berth.undo(id);
    expect(undo).toMatchObject({ later_interaction_ids: [], later_deleted_runs: 2, changes: { deleted: 3 } });
  });

  test("does not wait for a shell to end, only to take its work", async () => {
    const { id, environment_id } = await berth.run("$ touch /a");
    const shell = await berth.runtime.environments.open({ project: "default", id: environment_id });
    expect((await berth.undo(id)).error.message).toContain("Wait for it to end");
    await shell.release();
    expect((await berth.undo(id)).http).toBe(200);
  });

  test("is refused while a run uses the environment, and works on one that was cancelled", async () => {
    const run = await berth.run("$ touch /a\n$ touch /b; sleep 99", { background: true });
    await expect.poll(() => berth.call(`/environments/${run.environment_id}/files/b`)).toMatchObject({ http: 200 });
    expect((await berth.undo(run.id)).error.message).toContain("Wait for it, or cancel it");
    await berth.call(`/interactions/${run.id}/cancel`, { body: {} });
    expect((await berth.undo(run.id)).changes.first.map(({ path }) => path)).toEqual(["/a", "/b"]);
  });

  test("brings back a system that the agent deleted", async () => {
    const { id, environment_id } = await berth.run(
      "$ echo work >/workspace/file\n$ rm -rf /workspace /etc /usr/bin /lib* /bin",
    );
    await berth.call("/environments", { body: { from_environment: environment_id } });
    await berth.undo(id, 1);
    expect(await berth.sh(environment_id, "cat /workspace/file; id -un")).toBe("work\nroot");
  });
});

describe("a branch", () => {
  test("has hard links as they were, also after a folder with one of the names was renamed", async () => {
    const { id } = await berth.run("$ mkdir /d; echo 1 >/a; ln /a /d/b; sleep 0.05\n$ mv /d /e");
    const branch = await berth.ended((await berth.branch(id, { step: 2, input: "$ echo 2 >/a; cat /e/b" })).id);
    expect(await berth.outputs(branch.id)).toEqual(["2\n"]);
  });

  test("has the files and the conversation of its step, and leaves the original as it was", async () => {
    const first = await berth.run("$ echo EARLIER");
    const environment = first.environment_id;
    const run = await berth.run(
      "$ echo 1 >/f; echo ONE\n$ echo 2 >/f; echo TWO | rev; setsid sleep 999 &>/dev/null &",
      { environment, previous_interaction_id: first.id },
    );
    const before = await berth.call(`/interactions/${run.id}`);
    const model = berth.use(obedientModel());
    const started = await berth.branch(run.id, { step: 1, input: "$ cat /f; echo 3 >/f" });
    expect(started).toMatchObject({ http: 200, status: "in_progress" });
    const branch = await berth.ended(started.id);
    expect([branch.environment_id === environment, await berth.outputs(branch.id)]).toEqual([false, ["1\n"]]);
    const results = model.requests[0].messages.flatMap(({ result }) => (result ? textOf(result.content) : []));
    expect(results).toEqual(["EARLIER\n", "ONE\n", expect.stringContaining("was not run")]);
    expect(said(model)).toContain("no background process");

    // The branch's history stays cut when it is followed up, even once the original is deleted.
    expect(await berth.call(`/interactions/${run.id}`)).toEqual(before);
    expect(await berth.sh(environment, "cat /f; pgrep -cx sleep")).toBe("2\n1");
    await berth.call(`/interactions/${run.id}`, { method: "DELETE" });
    await berth.call(`/environments/${environment}`, { method: "DELETE" });
    const next = await berth.run("$ cat /f", {
      environment: branch.environment_id,
      previous_interaction_id: branch.id,
    });
    expect([next.answer, said(model).includes("ONE"), said(model).includes("OWT")]).toEqual(["3", true, false]);
  });

  test("from step 0 with no message does the task again", async () => {
    const run = await berth.run("$ echo again >>/f; cat /f");
    const branch = await berth.ended((await berth.branch(run.id, { step: 0 })).id);
    expect(await berth.outputs(branch.id)).toEqual(["again\n"]);
    expect(await berth.call(`/berth/v1/interactions/${branch.id}`)).toMatchObject({
      branched_at_step: 0,
      previous_interaction_id: run.id,
    });
  });

  test("keeps the agent's guards, and can leave a run that is still under way", async () => {
    const hooks = {
      guard: {
        pre_tool_execution: [{ matcher: "write_file", hooks: [{ type: "command", command: "echo no >&2; exit 2" }] }],
      },
    };
    const environment = { type: "remote", sources: [inline("/.agents/hooks.json", JSON.stringify(hooks))] };
    const run = await berth.run("$ echo 1 >/f\n$ sleep 99", { environment, background: true });
    await berth.until(run.id, ({ type, call }) => type === "tool_started" && call.arguments.code === "sleep 99");
    const { id } = await berth.branch(run.id, { step: 1, input: '! write_file {"path":"/f","content":"2"}\n$ cat /f' });
    await berth.ended(id);
    expect(await berth.outputs(id)).toEqual([expect.stringContaining("Blocked by hook"), "1\n"]);
    await berth.call(`/interactions/${run.id}/cancel`, { body: {} });
  });
});

describe("space", () => {
  test("past the limit the oldest checkpoints go, but never the start of the latest run, and the listing says so", async () => {
    const server = await own({ checkpointMb: 1 });
    const first = await server.run("$ echo start >/f");
    const environment = first.environment_id;
    const { id } = await server.run(
      Array.from({ length: 6 }, (_, step) => `$ head -c 400K /dev/urandom >/f; echo ${step + 1} >/step`).join("\n"),
      { environment },
    );
    const listed = await server.checkpoints(id);
    expect(listed.map(({ dropped = false }) => dropped)).toEqual([true, true, true, true, false, false]);
    // Steps 4 to 6 are the three versions that are left.
    await expect.poll(() => storedIn(server.dataDir).blobs).toBe(3);
    expect((await server.undo(id, 2)).error.message).toMatch(
      /dropped to save space. Steps from 4 on are kept.*BERTH_CHECKPOINT_MB/,
    );
    expect((await server.undo(first.id)).error.message).toContain("dropped");
    const branch = await server.ended((await server.branch(id, { step: 4, input: "$ cat /step" })).id);
    expect(await server.outputs(branch.id)).toEqual(["4\n"]);
    await server.undo(id);
    expect(await server.sh(environment, "cat /f")).toBe("start");
  });

  test("the latest undo can be undone, however small the limit", async () => {
    const server = await own({ checkpointMb: 1 });
    const { id, environment_id: environment } = await server.run("$ head -c 2M /dev/urandom >/f");
    const undo = await server.undo(id);
    await server.run("$ touch /other", { environment });
    await server.undo(undo.id);
    expect(await server.sh(environment, "wc -c </f")).toBe(`${2 * 2 ** 20}`);
  });

  test("only what changed is stored, and deleting runs and environments gives all of it back", async () => {
    const server = await own({});
    const blobs = () => storedIn(server.dataDir).blobs;
    const run = await server.run("$ head -c 8M /dev/urandom >/f\n$ mv /f /g; chmod 600 /g\n$ printf x 1<>/g");
    await expect.poll(blobs).toBe(8 + 1);
    await server.call(`/interactions/${run.id}`, { method: "DELETE" });
    await expect.poll(blobs).toBe(8);
    await server.run("$ rm /g", { environment: run.environment_id });
    await server.call(`/environments/${run.environment_id}`, { method: "DELETE" });
    await expect.poll(() => storedIn(server.dataDir)).toEqual(NOTHING);
  });

  test("a run that is not stored leaves no checkpoint", async () => {
    const server = await own({});
    await server.run("$ head -c 1M /dev/urandom >/secret\n$ rm /secret", { store: false });
    await expect.poll(() => storedIn(server.dataDir).blobs).toBe(0);
  });
});
