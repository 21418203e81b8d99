// Runs a TypeScript file of this repository, which Node 20 cannot do by itself.
import { basename, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";

const [entry] = process.argv.splice(2, 1);
// Two folders below the package root, which keeps `packagePath` true.
const outfile = resolve("node_modules/.cache", `${basename(entry, ".ts")}.mjs`);
await build({ entryPoints: [entry], outfile, bundle: true, platform: "node", format: "esm", packages: "external" });
await import(pathToFileURL(outfile));
