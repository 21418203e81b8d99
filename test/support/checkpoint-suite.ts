import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { textOf } from "../../src/protocol/conversation.ts";
import { action, differences, LOOK } from "./random-actions.ts";

/** The routes of checkpoints, on top of a test server's client. */
export function checkpointClient(server) {
  const route = (id, rest) => `/berth/v1/interactions/${id}${rest}`;
  const outputs = async (id) =>
    (await server.events(id)).flatMap(({ type, result }) => (type === "tool_result" ? textOf(result.content) : []));
  return {
    ...server,
    outputs,
    checkpoints: async (id, query = "") => (await server.call(route(id, `/checkpoints${query}`))).checkpoints,
    diff: async (id, query = "") => (await server.send(route(id, `/diff${query}`))).text(),
    undo: (id, step?) => server.call(route(id, ":undo"), { body: { step } }),
    branch: (id, body) => server.call(route(id, ":branch"), { body }),
    /** Runs one command in an environment, and gives what it printed. */
    sh: async (environment, command) =>
      (await outputs((await server.run(`$ ${command}`, { environment })).id))[0].trim(),
  };
}

/** What checkpoints must do on every driver. `start` gives a server with the obedient model, and takes settings. */
export function describeCheckpoints(name: string, start, { seeds = [1], steps = 24, inContainer = false } = {}) {
  async function open(flags = {}) {
    const server = await start(flags);
    onTestFinished(() => server.close());
    return checkpointClient(server);
  }

  describe(`${name}: checkpoints`, () => {
    test.each(seeds)(
      "every step of random actions comes back exactly, by undo and by branch: seed %i",
      async (seed) => {
        const berth = await open();
        const surveyIn = (output) => JSON.parse(output.split("\n")[0]);
        const actions = fc.sample(action, { seed, numRuns: steps });
        const { environment_id: environment } = await berth.run("$ mkdir /w");
        const moments = [];
        // A fork between two runs makes the second work on top of a frozen layer, where a driver has layers.
        for (const part of [actions.slice(0, steps / 2), actions.slice(steps / 2)]) {
          const run = await berth.run([LOOK, ...part.flatMap((line) => [line, LOOK])].join("\n"), { environment });
          const surveys = (await berth.outputs(run.id)).filter((_, index) => index % 2 === 0).map(surveyIn);
          moments.push(...surveys.map((survey, index) => ({ id: run.id, step: 2 * index, survey })));
          await berth.call("/environments", { body: { from_environment: environment } });
        }
        expect(new Set(moments.map(({ survey }) => JSON.stringify(survey))).size).toBeGreaterThan(steps / 2);

        const [shuffled] = fc.sample(fc.shuffledSubarray(moments, { minLength: moments.length }), { seed, numRuns: 1 });
        for (const { id, step, survey } of shuffled) {
          const branch = await berth.ended((await berth.branch(id, { step, input: LOOK })).id);
          const [branched] = await berth.outputs(branch.id);
          expect(differences(surveyIn(branched), survey), `a branch at step ${step}`).toEqual([]);
          await berth.call(`/environments/${branch.environment_id}`, { method: "DELETE" });

          expect(await berth.undo(id, step)).toMatchObject({ http: 200 });
          const [undone] = await berth.outputs((await berth.run(LOOK, { environment })).id);
          expect(differences(surveyIn(undone), survey), `an undo to step ${step}`).toEqual([]);
        }
      },
    );

    test("lists, compares and undoes an installed package, and an edit and a deletion in the base image", async () => {
      const berth = await open();
      const { id, environment_id } = await berth.run(
        `$ mkdir /p; cd /p; echo '{"name":"tiny","version":"1.0.0","bin":"cli.js"}' >package.json; printf '#!/bin/sh\\necho tiny' >cli.js; npm pack
$ npm i -g --offline --no-audit /p/tiny-1.0.0.tgz
$ tiny
$ echo team:x:77: >>/etc/group; rm /usr/bin/yes`,
      );
      const listed = await berth.checkpoints(id);
      expect(listed.map(({ step }) => step)).toEqual([1, 2, 4]);
      expect(listed[1].changes).toContainEqual({
        path: expect.stringMatching(/^\/usr.*\/bin\/tiny$/),
        change: "added",
      });
      expect(listed[2].changes).toEqual([
        { path: "/etc/group", change: "modified" },
        { path: "/usr/bin/yes", change: "deleted" },
      ]);
      expect(await berth.diff(id, "?from=3")).toMatch(
        /^diff --git a\/etc\/group b\/etc\/group\n--- a\/etc\/group\n\+\+\+ b\/etc\/group\n@@.*\n( .*\n)+\+team:x:77:\n.*yes\ndeleted file mode 100755\nBinary/,
      );
      const look = "type -t tiny yes; grep -c team /etc/group; true";
      const undo = await berth.undo(id);
      expect(await berth.sh(environment_id, look)).toBe("file\n0");
      await berth.undo(undo.id);
      expect(await berth.sh(environment_id, `${look}; tiny`)).toBe("file\n1\ntiny");
    });

    test("a folder that takes the place of a twin from the same instant keeps its own files", async () => {
      const berth = await open();
      const twins = "mkdir -p /{cur,new}/{1..9}; touch /cur/{1..9}/old /new/{1..9}/new; sleep 0.1";
      const { id } = await berth.run(`$ ${twins}\n$ rm -r /cur; mv /new /cur`);
      const branch = await berth.ended((await berth.branch(id, { step: 2, input: "$ echo /cur/*/new | wc -w" })).id);
      expect(await berth.outputs(branch.id)).toEqual(["9\n"]);
    });

    test("a checkpoint stops no background process, and takes in what one has written, even through a memory map", async () => {
      const berth = await open();
      const writer = `import mmap, os, time; f = open('/mapped', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[:1] = b'1'; open('/run/lock/a', 'w'); [time.sleep(0.01) for _ in iter(lambda: os.path.exists('/run/lock/b'), True)]; m[:1] = b'2'; open('/run/lock/c', 'w'); time.sleep(999)`;
      const wait = (name) => `until [ -e /run/lock/${name} ]; do sleep 0.01; done`;
      const { id } = await berth.run(
        `$ echo 0 >/mapped; setsid python -c "${writer}" &>/dev/null & ${wait("a")}; sleep 0.05\n$ touch /run/lock/b; ${wait("c")}\n$ pgrep -cx python`,
      );
      expect((await berth.outputs(id))[2].trim()).toBe("1");
      expect(await berth.diff(id, "?from=1&to=2")).toContain("\n-1\n+2\n");
    });

    test("a lost sandbox costs at most the step under way", async () => {
      const berth = await open();
      const { id } = await berth.run(
        "$ echo 1 >/done\n$ echo 2 >/under-way; kill -9 $PPID; sleep 99\n$ cat /done /under-way 2>&1; true",
      );
      const [, lost, seen] = await berth.outputs(id);
      expect(lost).toContain("The sandbox stopped during this call");
      expect(seen).toMatch(inContainer ? /^1\n.*No such file/s : /^1\n2\n$/);
      expect((await berth.checkpoints(id)).map(({ step }) => step)).toEqual(inContainer ? [1] : [1, 2]);
    });
  });
}
