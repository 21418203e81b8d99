import { chmodSync } from "node:fs";
import { cpus, loadavg, release } from "node:os";
import { startServer } from "../test/support/server.ts";
import { checkpointFigures } from "./checkpoints.ts";
import { consoleFigures } from "./console.ts";
import { crowdFigures } from "./crowd.ts";
import { egressFigures } from "./egress.ts";
import { growthFigures } from "./growth.ts";
import { latencyFigures } from "./latency.ts";
import { promptFigures } from "./prompt.ts";
import { repositoryFigures } from "./repository.ts";
import { resolverFigures } from "./resolver.ts";
import { startupFigures } from "./startup.ts";

const PARTS = {
  latency: latencyFigures,
  checkpoints: checkpointFigures,
  repository: repositoryFigures,
  crowd: crowdFigures,
  growth: growthFigures,
  startup: startupFigures,
  prompt: promptFigures,
  egress: egressFigures,
  resolver: resolverFigures,
  console: consoleFigures,
};
const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part ${unknown}. Choose from: ${Object.keys(PARTS).join(", ")}.`);

console.log(
  `${cpus().length} x ${cpus()[0]?.model}, Linux ${release()}, Node ${process.version}, load ${loadavg()[0]}`,
);
console.log("The model is scripted and answers at once. Times are medians, through the HTTP API.");

for (const [name, figures] of Object.entries(PARTS)) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  console.log();
  const server = await startServer();
  // As Berth makes it. A folder that is closed to the sandbox's id costs each start one more mount.
  chmodSync(server.dataDir, 0o711);
  try {
    for (const { measure, result, aim } of await figures(server)) {
      console.log(`${measure.padEnd(38)} ${result.padEnd(56)} ${aim ? `aim: ${aim}` : ""}`.trimEnd());
    }
  } finally {
    await server.close();
  }
}
