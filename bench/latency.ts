import { spawnSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { packagePath } from "../src/settings/package-path.ts";
import { barChart } from "./chart.ts";
import { type Figure, PLAIN_SHELL, ratio, summary, timeEach } from "./measure.ts";
import { startPeers } from "./peers.ts";
import { type Server, timeCommands, timeStart, timeSteps } from "./runs.ts";

const STARTS = 40;
const STEP_ROUNDS = 10;
const STEPS = 30;
const SLOW_MODEL_MS = 300;
const FILL = "$ mkdir /data && head -c 1G /dev/urandom | split -b 53688 -a 5 - /data/ && sync /data && du -sm /data";

/** Berth beside Docker and sandbox-runtime. It needs root, and draws the manual's chart. */
export async function latencyFigures(server: Server): Promise<Figure[]> {
  server.use();
  const filled = await server.run(FILL);
  if (!(Number.parseInt(filled.answer, 10) >= 1024)) throw new Error(`The base is too small: ${filled.answer}`);
  await server.call("/agents", { body: { id: "large", base_agent: "berth", base_environment: filled.environment_id } });

  const peers = await startPeers();
  try {
    const [call, empty, forked, hidden, dockerRun]: number[][] = [[], [], [], [], []];
    // Interleaved, so that a change in the machine's load touches all alike.
    for (let round = 0; round < STARTS; round++) {
      const { firstCall, firstOutput } = await timeStart(server, "berth");
      call.push(firstCall);
      empty.push(firstOutput);
      forked.push((await timeStart(server, "large")).firstOutput);
      const slow = await timeStart(server, "berth", SLOW_MODEL_MS);
      hidden.push(slow.firstOutput - slow.firstCall - SLOW_MODEL_MS);
      dockerRun.push(await peers.dockerRun());
    }
    const [step, command, dockerExec, library, bare]: number[][] = [[], [], [], [], []];
    for (let round = 0; round < STEP_ROUNDS; round++) {
      step.push(...(await timeSteps(server, STEPS)));
      command.push(...(await timeCommands(server, STEPS)));
      dockerExec.push(...(await timeEach(STEPS, peers.dockerExec)));
      library.push(...(await timeEach(STEPS, peers.sandboxRuntime)));
      bare.push(...(await timeEach(STEPS, () => spawnSync("bash", ["-c", "echo"], PLAIN_SHELL))));
    }

    const chart = barChart({
      "A new sandbox's first output": { Berth: empty, "docker run": dockerRun },
      "One more command": {
        "Berth, a whole logged step": step,
        "docker exec, by its API": dockerExec,
        "sandbox-runtime, as a library": library,
      },
    });
    writeFileSync(packagePath("docs/images/latency.svg"), chart);
    return [
      { measure: "request to the model's first call", result: summary(call), aim: "15 ms" },
      { measure: "request to first output", result: summary(empty), aim: "120 ms; half of docker run" },
      { measure: "  docker run", result: `${summary(dockerRun)}; Berth ${ratio(empty, dockerRun)}` },
      { measure: "  first step after a 300 ms model", result: summary(hidden), aim: "as any other step" },
      { measure: "  from a fork of 1 GB", result: `${summary(forked)}; ${ratio(forked, empty)}`, aim: "1.5 times" },
      { measure: "one whole tool step", result: summary(step), aim: "a quarter of docker exec; below sandbox-runtime" },
      { measure: "  docker exec", result: `${summary(dockerExec)}; Berth ${ratio(step, dockerExec)}` },
      { measure: "  sandbox-runtime", result: `${summary(library)}; Berth ${ratio(step, library)}` },
      { measure: "a command in a live sandbox", result: summary(command), aim: "5 ms" },
      { measure: "  bash with no sandbox", result: summary(bare) },
    ];
  } finally {
    await peers.stop();
  }
}
