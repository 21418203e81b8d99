import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { berth, modelVariables } from "./cli.ts";
import { dataFolder } from "./data-folder.ts";
import { fileTree } from "./file-tree.ts";
import { mockCompatibleServer } from "./mock-provider.ts";
import { obeyChat } from "./obedient-model.ts";

export const COMMIT = "git -c user.name=t -c user.email=t@test commit -q";

/** Runs a script in a folder, with no git settings of this machine's user. */
export function sh(cwd: string, script: string, input?: Buffer | string): string {
  const env = { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1" };
  return execFileSync("bash", ["-ec", script], { cwd, env, input, encoding: "utf8", stdio: "pipe" }).trim();
}

/** A repository named `app` with these files committed, and `berth run --repo` on it with the obedient model. */
export async function repositoryWith(files: Record<string, string>, more = {}) {
  const home = fileTree(Object.fromEntries(Object.entries(files).map(([path, text]) => [`app/${path}`, text])));
  const root = join(home, "app");
  sh(root, `git init -qb main; git add -A; ${COMMIT} -m first`);
  const [data, model] = [dataFolder(), await mockCompatibleServer(obeyChat)];
  onTestFinished(() => Promise.all([data.remove(), model.close()]));
  const options = { cwd: root, env: { HOME: home, BERTH_DATA_DIR: data.path, ...modelVariables(model), ...more } };
  return {
    home,
    root,
    model,
    env: options.env,
    sh: (script: string, input?: Buffer | string) => sh(root, script, input),
    read: (path: string) => fs.readFileSync(join(root, path), "utf8"),
    berth: (...args: string[]) => berth(args, options),
    async run(task: string, ...flags: string[]) {
      const place = flags.includes("--repo") ? [] : ["--repo", "."];
      const result = await berth(["run", ...flags, task, ...place, "--json"], options);
      return { ...result, ...(result.stdout && JSON.parse(result.stdout)) };
    },
  };
}
