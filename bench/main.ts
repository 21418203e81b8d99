import { cpus, release } from "node:os";
import { startServer } from "../test/support/server.ts";
import { egressFigures } from "./egress.ts";
import { promptFigures } from "./prompt.ts";
import { resolverFigures } from "./resolver.ts";
import { sandboxFigures } from "./sandbox.ts";

console.log(`${cpus().length} x ${cpus()[0]?.model}, Linux ${release()}, Node ${process.version}`);
console.log("The model is scripted and answers at once. Times are medians, through the HTTP API.\n");

const PARTS = { sandbox: sandboxFigures, prompt: promptFigures, egress: egressFigures, resolver: resolverFigures };
const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part ${unknown}. Choose from: ${Object.keys(PARTS).join(", ")}.`);

const server = await startServer();
try {
  for (const [name, figures] of Object.entries(PARTS)) {
    if (wanted.length > 0 && !wanted.includes(name)) continue;
    for (const { measure, result, aim } of await figures(server)) {
      console.log(`${measure.padEnd(36)} ${result.padEnd(48)} aim: ${aim}`);
    }
  }
} finally {
  await server.close();
}
