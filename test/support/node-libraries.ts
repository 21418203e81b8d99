import { spawnSync } from "node:child_process";

/** The libraries that this Node keeps in `../lib`, as conda's does. A copy of it needs them in the same place. */
export function nodeLibraries(): string[] {
  const linked = spawnSync("ldd", [process.execPath], { encoding: "utf8" }).stdout.match(/(?<==> )\/.*(?= \()/g) ?? [];
  return linked.filter((path) => !/^\/(usr\/)?lib(64)?\//.test(path));
}
