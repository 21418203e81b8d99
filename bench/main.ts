import { cpus, release } from "node:os";
import { startServer } from "../test/support/server.ts";
import { promptFigures } from "./prompt.ts";
import { sandboxFigures } from "./sandbox.ts";

console.log(`${cpus().length} x ${cpus()[0]?.model}, Linux ${release()}, Node ${process.version}`);
console.log("The model is scripted and answers at once. Times are medians, through the HTTP API.\n");

const server = await startServer();
try {
  for (const figures of [sandboxFigures, promptFigures]) {
    for (const { measure, result, aim } of await figures(server)) {
      console.log(`${measure.padEnd(36)} ${result.padEnd(48)} aim: ${aim}`);
    }
  }
} finally {
  await server.close();
}
