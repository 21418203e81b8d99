import { scriptedModel } from "../../src/models/scripted.ts";
import { openSqlite } from "../../src/store/sqlite.ts";

/** A real run of 2,000 steps: the task, 999 thoughts that each have a call, and the answer. */
export function startLongRun(server, beforeAnswer = Promise.resolve()) {
  const write = (turn) => ({
    name: "write_file",
    arguments: { path: `/workspace/${turn}.txt`, content: `line of ${turn}\n`.repeat(1 + (turn % 9)) },
  });
  const usage = { input: 10, output: 10 };
  server.use(
    scriptedModel((_, turn) =>
      turn < 999
        ? { thought: `Turn **${turn}**.`, calls: [write(turn)], usage }
        : beforeAnswer.then(() => "The very end."),
    ),
  );
  return server.run("The very start.", { background: true });
}

/** Copies of one real run's row, each a second older than the last. */
export async function addRuns(server, count) {
  server.use();
  const { id } = await server.run("The original");
  const db = await openSqlite(server.runtime.data.database);
  const row = await db.selectFrom("interactions").selectAll().where("id", "=", id).executeTakeFirstOrThrow();
  const copy = (number) => ({
    ...row,
    id: `copy-${number}`,
    title: `Copy ${number}`,
    created_at: row.created_at - number * 1000,
  });
  for (let done = 0; done < count; done += 500) {
    await db
      .insertInto("interactions")
      .values(Array.from({ length: 500 }, (_, index) => copy(done + index + 1)))
      .execute();
  }
  await db.destroy();
}
