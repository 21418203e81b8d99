import { spawnSync } from "node:child_process";
import { scriptedModel } from "../src/models/scripted.ts";
import type { startServer } from "../test/support/server.ts";
import { type Figure, percentile, summary } from "./measure.ts";

type Server = Awaited<ReturnType<typeof startServer>>;

const STARTS = 30;
const COMMANDS = 200;
const ECHO = { calls: [{ name: "code_execution", arguments: { code: "echo ready" } }] };

/** From sending the request to the model being handed the first command's output. */
async function timeToFirstOutput(server: Server, agent: string): Promise<number> {
  let outputAt = Number.NaN;
  server.use(
    scriptedModel((_, turn) => {
      outputAt = performance.now();
      return turn === 0 ? ECHO : "done";
    }),
  );
  const startedAt = performance.now();
  const run = await server.run("go", { agent });
  if (run.steps?.[1]?.result !== "ready\n") throw new Error(`The run went wrong: ${JSON.stringify(run)}`);
  return outputAt - startedAt;
}

/** From one model call to the next: the reply, the command, and the storing of both. */
async function stepTimes(server: Server): Promise<number[]> {
  const askedAt: number[] = [];
  const usage = { input: 1, output: 1 };
  server.use(
    scriptedModel((_, turn) => {
      askedAt.push(performance.now());
      const calls = [{ name: "code_execution", arguments: { code: `echo ${turn}` } }];
      return turn <= COMMANDS ? { calls, usage } : "done";
    }),
  );
  await server.run("go");
  return askedAt.slice(2).map((time, index) => time - (askedAt[index + 1] as number));
}

/** What starting any process costs on this machine, to read the other times against. */
function bareSpawnTimes(): number[] {
  return Array.from({ length: COMMANDS }, () => {
    const startedAt = performance.now();
    spawnSync("bash", ["-c", "echo"], { env: { PATH: process.env.PATH } });
    return performance.now() - startedAt;
  });
}

export async function sandboxFigures(server: Server): Promise<Figure[]> {
  server.use();
  const fill = "$ mkdir /data && head -c 1G /dev/urandom | split -b 53688 -a 5 - /data/ && sync /data && du -sm /data";
  const filled = await server.run(fill);
  if (Number.parseInt(filled.answer, 10) < 1024) throw new Error(`The base is too small: ${filled.answer}`);
  await server.call("/agents", { body: { id: "large", base_agent: "berth", base_environment: filled.environment_id } });

  // Interleaved, so that a change in the machine's load touches both alike.
  const empty: number[] = [];
  const forked: number[] = [];
  for (let round = 0; round < STARTS; round++) {
    empty.push(await timeToFirstOutput(server, "berth"));
    forked.push(await timeToFirstOutput(server, "large"));
  }
  const ratio = (percentile(forked, 0.5) / percentile(empty, 0.5)).toFixed(2);
  return [
    { measure: "cold start to first output", result: summary(empty), aim: "120 ms" },
    { measure: "the same from a fork of 1 GB", result: `${summary(forked)}, ${ratio} times`, aim: "1.5 times" },
    { measure: "a command in a live sandbox", result: summary(await stepTimes(server)), aim: "5 ms" },
    { measure: "spawning bash with no sandbox", result: summary(bareSpawnTimes()), aim: "none" },
  ];
}
