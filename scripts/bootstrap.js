// Makes a fresh clone ready to run: dependencies, build, and the sandbox's system packages.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

function run(program, ...args) {
  const { status } = spawnSync(program, args, { stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  run("npm", "ci", "--include=dev", "--ignore-scripts");
}
run(process.execPath, "scripts/build.js");
run(process.execPath, "bin/berth.js", "setup");
