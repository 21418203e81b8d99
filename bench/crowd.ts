import { readFileSync } from "node:fs";
import { scriptedModel } from "../src/models/scripted.ts";
import { processesOf } from "../test/support/host.ts";
import type { Figure } from "./measure.ts";
import { echo, type Server } from "./runs.ts";

const RUNS = 200;
const STEPS = 10;

export async function crowdFigures(server: Server): Promise<Figure[]> {
  server.use(
    scriptedModel(({ messages }) => {
      const step = messages.filter(({ role }) => role === "tool").length;
      return step < STEPS ? echo(step) : "done";
    }),
  );
  const startedAt = performance.now();
  const runs = await Promise.all(Array.from({ length: RUNS }, () => server.run("go")));
  const seconds = ((performance.now() - startedAt) / 1000).toFixed(0);
  const failed = runs.filter(({ status, steps }) => status !== "completed" || steps.some(({ is_error }) => is_error));

  const processes = processesOf(server.dataDir);
  const alive = processes.filter(({ command }) => command.startsWith("berth-guest")).length;
  const kilobytes = processes.reduce(
    (sum, { pid }) => sum + Number(/^Pss:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8"))[1]),
    0,
  );
  return [
    {
      measure: `${RUNS} runs at once, ${STEPS} steps each`,
      result: `${failed.length} failed, in ${seconds} s`,
      aim: "none fails",
    },
    {
      measure: "  PSS of a live sandbox",
      result: `${(kilobytes / 1024 / alive).toFixed(1)} MB, over ${alive}`,
      aim: "25 MB",
    },
  ];
}
