import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { berth, modelVariables } from "../support/cli.ts";
import { dataFolder } from "../support/data-folder.ts";
import { fileTree } from "../support/file-tree.ts";
import { mockCompatibleServer } from "../support/mock-provider.ts";
import { obeyChat } from "../support/obedient-model.ts";

export const variable = (name) => `\${${name}}`;

export const skill = (name, version, more = "", body = "Steps.") =>
  `---\nname: ${name}\ndescription: Does ${name}.\nversion: ${version}\n${more}\n---\n${body}\n`;

export const agent = (name, version = "1.0.0", more = "") =>
  `---\nname: ${name}\nversion: ${version}\n${more}\n---\nBe brief.\n`;

/** Somebody with a home, a cache and a data folder of their own, all empty. */
export function user(variables = {}, dockerConfig = {}) {
  const home = fileTree({ ".docker/config.json": JSON.stringify(dockerConfig) });
  const data = dataFolder();
  onTestFinished(() => data.remove());
  const env = { HOME: home, BERTH_DATA_DIR: data.path, ...variables };
  const run = (args, options = {}) => berth(args, { cwd: home, ...options, env: { ...env, ...options.env } });
  return {
    home,
    run,
    /** Returns what it printed. */
    async succeed(args, options?) {
      const { code, stdout, stderr } = await run(args, options);
      expect(code, stderr).toBe(0);
      return stdout.trim();
    },
    /** Returns what it said. */
    async fail(args, options?) {
      const { code, stdout, stderr } = await run(args, options);
      expect(code, stdout + stderr).not.toBe(0);
      expect(stderr).not.toMatch(/\n +at /);
      return stdout + stderr;
    },
  };
}

export async function obedientVariables() {
  const model = await mockCompatibleServer(obeyChat);
  onTestFinished(() => model.close());
  return modelVariables(model);
}

/** The text of every file under a folder, by path. */
export function contentsOf(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter((path) => statSync(join(folder, path)).isFile());
  return Object.fromEntries(paths.sort().map((path) => [path, readFileSync(join(folder, path), "utf8")]));
}
