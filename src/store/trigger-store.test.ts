import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fileTree } from "../../test/support/file-tree.ts";
import { Sealer } from "./sealer.ts";
import { openSqlite } from "./sqlite.ts";
import { openStore } from "./store.ts";
import { DEFAULT_PROJECT as project } from "./tables.ts";

test("a trigger keeps its newest 1,000 executions, and an older one until the next after its end", async () => {
  const db = await openSqlite(join(fileTree(), "berth.db"));
  onTestFinished(() => db.destroy());
  const { triggers } = await openStore(db, new Sealer("key"));
  const save = (id, status, times) =>
    triggers.change({ project, id }, (trigger) => ({
      trigger,
      executions: times.map((at) => ({
        shown: { id: `${id}${at}`, trigger_id: id, status },
        at,
        runId: "run",
        timeoutSeconds: 1,
      })),
    }));
  const kept = async (id) =>
    (await triggers.executions({ project, id }, { page_size: 2000 })).items.map(({ at }) => at);
  const downFrom = (first, length) => Array.from({ length }, (_, index) => first - index);
  for (const id of ["busy", "quiet"]) await triggers.insert(project, { shown: { id } });

  await save("quiet", "completed", [0]);
  await save("busy", "in_progress", [0]);
  await save("busy", "skipped", downFrom(1005, 1005));
  expect(await kept("busy")).toEqual([...downFrom(1005, 1000), 0]);
  await save("busy", "timed_out", [0]);
  expect((await kept("busy")).at(-1)).toBe(0);
  await save("busy", "in_progress", [1006]);
  expect(await kept("busy")).toEqual(downFrom(1006, 1000));
  expect(await kept("quiet")).toEqual([0]);
});
