import { describe, expect, onTestFinished, test } from "vitest";
import { checkpointClient } from "./checkpoint-suite.ts";

/**
 * What checkpoints must also do in a container. `start` gives a server with the obedient model, whose
 * `containerWith(path)` finds the container that has a file, and gives the function that kills it from outside.
 */
export function describeContainers(name: string, start) {
  async function open() {
    const server = await start();
    onTestFinished(() => server.close());
    return checkpointClient(server);
  }

  describe(`${name}: containers`, () => {
    test("an edit in place, deep in the image, is in its own step's checkpoint", async () => {
      const berth = await open();
      const folder = "/usr/local/lib/node_modules/npm";
      const steps = {
        [`${folder}/lib/cli.js`]: "echo >>$f",
        // The folder of this one has been written to before.
        [`${folder}/lib/npm.js`]: "touch -r $f /run/t; printf X 1<>$f; touch -r /run/t $f",
        [`${folder}/bin/npx-cli.js`]: "chmod 700 $f",
        "/usr/share/base-files/motd": "ln $f /other; echo >>/other; rm /other",
        "/opt/tool/settings": "echo >>$f",
      };
      const input = Object.entries(steps).map(([path, script]) => `$ f=${path}; ${script}`);
      const { id } = await berth.run(input.join("\n"));
      expect(await berth.checkpoints(id)).toEqual(
        Object.keys(steps).map((path, index) => ({ step: index + 1, changes: [{ path, change: "modified" }] })),
      );
    });

    test("one that is killed costs at most the step under way, and the model is told", async () => {
      const berth = await open();
      const [during, idle] = [`/${name}-during`, `/${name}-idle`];
      const input = `$ echo 1 >/done\n$ touch ${during}; sleep 999\n$ cat /done; test -e ${during} || touch ${idle}`;
      const { id, environment_id } = await berth.run(input, { background: true });
      await (await berth.containerWith(during))();
      expect((await berth.ended(id)).status).toBe("completed");
      const [, lost, seen] = await berth.outputs(id);
      expect([lost, seen]).toEqual([expect.stringMatching(/stopped during this call.*last checkpoint/), "1\n"]);
      expect((await berth.checkpoints(id)).map(({ step }) => step)).toEqual([1, 3]);

      await (await berth.containerWith(idle))();
      const next = await berth.run(`$ cat /done ${idle}`, { environment: environment_id });
      expect(next.answer).toMatch(/^1(\n\n.*)?$/);
      expect(JSON.stringify(await berth.events(next.id))).toContain("was restarted. Files are intact, but");
    });

    test("a run fails if its last step is lost after the model has heard of it", async () => {
      const berth = await open();
      // Reading so many holes keeps the checkpoint busy, and stores nothing.
      const input = `$ echo 1 >/done\n$ truncate -s 9G /holes{1..99}; touch /${name}-last`;
      const { id, environment_id } = await berth.run(input, { background: true });
      const kill = await berth.containerWith(`/${name}-last`);
      await expect.poll(() => berth.outputs(id)).toHaveLength(2);
      await kill();
      expect(await berth.ended(id)).toMatchObject({
        status: "failed",
        errors: [{ message: expect.stringContaining("before the changes of the last call were saved") }],
      });
      expect(await berth.sh(environment_id, "cat /done /holes1 2>&1; true")).toMatch(/^1\n.*No such file/);
    });
  });
}
