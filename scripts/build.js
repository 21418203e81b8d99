import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { buildConsole } from "./build-console.js";

/** Each is hundreds of small files, and loading those would be most of a command's start. */
const BUNDLED = ["zod", "kysely"];

const { dependencies } = JSON.parse(await readFile("package.json", "utf8"));
const common = { bundle: true, platform: "node", target: "node20", logLevel: "warning", metafile: true };

const [cli, guest] = await Promise.all([
  // Split, so that each command loads only what it uses. Every chunk sits two folders below the package root,
  // as src/settings does, which keeps `packagePath` true in both.
  build({
    ...common,
    entryPoints: { main: "src/cli/main.ts", testing: "src/evals/testing.ts" },
    outdir: "dist/cli",
    format: "esm",
    splitting: true,
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  }),
  // One file with its dependencies inside: the sandbox cannot see node_modules.
  build({ ...common, entryPoints: ["src/guest/main.ts"], outfile: "dist/guest.cjs", format: "cjs" }),
  build({
    ...common,
    entryPoints: ["src/harness/web/page-worker.ts"],
    outfile: "dist/page-worker.js",
    format: "esm",
    packages: "external",
  }),
  buildConsole(),
]);

for (const name of await readdir("dist/cli")) {
  if (!cli.metafile.outputs[`dist/cli/${name}`]) await rm(`dist/cli/${name}`);
}

// Bundled code must carry its licence.
const inputs = [cli, guest].flatMap(({ metafile }) => Object.keys(metafile.inputs));
const licences = [];
for (const folder of new Set(inputs.flatMap((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []))) {
  const name = (await readdir(folder)).find((each) => /^licen[sc]e/i.test(each));
  licences.push(`## ${folder.replace(/.*node_modules\//, "")}\n\n${await readFile(`${folder}/${name}`, "utf8")}`);
}
await writeFile("dist/licenses.md", licences.join("\n"));
