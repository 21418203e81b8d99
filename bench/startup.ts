import { spawnSync } from "node:child_process";
import { berth, serve } from "../test/support/cli.ts";
import { type Figure, summary, timeEach } from "./measure.ts";
import type { Server } from "./runs.ts";

const STARTS = 10;

export async function startupFigures({ dataDir }: Server): Promise<Figure[]> {
  const ready: number[] = [];
  for (let count = 0; count < STARTS; count++) {
    const startedAt = performance.now();
    const server = await serve({ env: { BERTH_DATA_DIR: dataDir } });
    await fetch(`${server.url}/healthz`);
    ready.push(performance.now() - startedAt);
    await server.stop();
  }
  const bareNode = () => spawnSync(process.execPath, ["-e", "0"], { env: {} });
  return [
    { measure: "berth --help", result: summary(await timeEach(STARTS, () => berth(["--help"]))), aim: "150 ms" },
    { measure: "  node with nothing to do", result: summary(await timeEach(STARTS, bareNode)) },
    { measure: "server ready", result: summary(ready), aim: "1 s" },
  ];
}
