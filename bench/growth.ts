import Libsql from "libsql";
import { type Figure, ratio, summary, timeEach } from "./measure.ts";
import { requireCompleted, type Server, timeSteps } from "./runs.ts";

const REQUESTS = 50;

/** Does a step, or a request, get slower as more is stored? */
export async function growthFigures(server: Server): Promise<Figure[]> {
  const db = new Libsql(server.runtime.data.database);
  db.exec("pragma busy_timeout = 30000");
  const bytes = (): number =>
    db.prepare("select page_count * page_size as bytes from pragma_page_count, pragma_page_size").get().bytes;

  async function longRun(steps: number): Promise<{ times: number[]; each: number }> {
    const before = bytes();
    const times = await timeSteps(server, steps);
    return { times, each: Math.round((bytes() - before) / steps) };
  }

  /** Copies one real run in the database itself, since making them through the API would take an hour. */
  async function withStoredRuns(total: number): Promise<number[]> {
    server.use();
    const model = await server.run("hello");
    const have = db.prepare("select count(*) as count from interactions").get().count;
    for (const [table, key] of [
      ["interactions", "id"],
      ["events", "interaction_id"],
    ]) {
      const columns = db
        .prepare("select name from pragma_table_info(?)")
        .all(table)
        .map(({ name }) => name);
      const values = columns.map((name) => (name === key ? `'copy-' || n` : name));
      db.prepare(`with recursive numbers(n) as (select ${have} union all select n + 1 from numbers where n < ${total - 1})
        insert into ${table} (${columns}) select ${values} from numbers, ${table} where ${key} = ?`).run(model.id);
    }
    return timeEach(REQUESTS, async () => {
      const run = await server.run("hello", { environment: model.environment_id });
      requireCompleted(run);
      await server.call(`/interactions/${run.id}`);
      await server.call("/berth/v1/interactions");
    });
  }

  const [short, long] = [await longRun(500), await longRun(5000)];
  // On both sides of the long run, since the machine's speed drifts.
  short.times.push(...(await timeSteps(server, 500)));
  const [few, many] = [await withStoredRuns(10_000), await withStoredRuns(100_000)];
  db.close();
  return [
    { measure: "a step among 500", result: `${summary(short.times)}; ${short.each} bytes` },
    {
      measure: "  among 5,000",
      result: `${summary(long.times)}; ${long.each} bytes; ${ratio(long.times, short.times)}`,
      aim: "1.5 times",
    },
    { measure: "create, get and list, 10,000 stored", result: summary(few) },
    { measure: "  100,000 stored", result: `${summary(many)}; ${ratio(many, few)}`, aim: "1.5 times" },
  ];
}
