import { posix } from "node:path";
import type { Finding } from "./bundle.ts";
import { error, warning } from "./findings.ts";

export type RulesFile = "AGENTS.md" | "hooks.json" | "agent.yaml";

/** Paths from the top of an agent. `agents.txt` and `agent.json` are left out, since those are often data. */
const NAMES: Record<RulesFile, { right: RegExp; near: RegExp[] }> = {
  "AGENTS.md": {
    right: /^agents\.md$/i,
    near: [/^(\.agent\/)?agents?\.(md|markdown|mdx|mdown)$/i, /^AGENTS?(\.(txt|TXT|rtf|docx?))?$/],
  },
  "hooks.json": { right: /^hooks\.json$/i, near: [/^(\.agent\/|hooks\/)?hooks?\.(json[c5]?|ya?ml|toml)$/i] },
  "agent.yaml": { right: /^agent\.ya?ml$/i, near: [/^(\.agent\/)?agents?\.ya?ml$/i] },
};
/** Names that agent.yaml is given by mistake, and other tools use too. Only the content can tell. */
export const OTHER_MANIFEST = /^(\.agent\/)?(agents?([._-]config)?|berth)\.(json[c5]?|toml|ya?ml|ini|conf)$/i;
/** The folders in which a file of rules is put by mistake. */
export const NEAR_FOLDERS = [".agent", "hooks"];

/** Without what an editor, a browser or a slip of the hand adds: `hooks (1).json.txt` is `hooks.json`. */
export function withoutSlips(path: string): string {
  return path
    .replace(/^\.(?!.*\/)/, "")
    .replace(/ ?\(\d+\)|\s/g, "")
    .replace(/(?<=\.\w{1,8})(\.(txt|rtf|md|json|ya?ml))+\.?$|\.$/i, "");
}

/** The file of rules that `path` is, or was meant to be. */
export function resembles(path: string): RulesFile | undefined {
  const plain = withoutSlips(path);
  return (Object.keys(NAMES) as RulesFile[]).find((name) => NAMES[name].near.some((near) => near.test(plain)));
}

/**
 * Each path starts at the top of an agent or with `.agents/`. Beside the right file a similar name is taken for some
 * other file, unless it only has a second extension: that is where an edit in Notepad ends up.
 */
export function nearMisses(paths: string[], kinds: RulesFile[]): Finding[] {
  const files = paths.map((path) => ({ path, name: path.replace(/^\/?(\.agents\/)?/, "") }));
  return kinds.flatMap((kind) => {
    const { right } = NAMES[kind];
    const alike = files.filter(({ name }) => resembles(name) === kind);
    if (!alike.some(({ name }) => right.test(name))) {
      const fix = `Save it as ${kind}, at the top of the agent. If it is something else, rename it or add the real ${kind}.`;
      return alike.map(({ path }) => error(path, 1, `This file is not read. ${fix}`));
    }
    return alike
      .filter(({ name }) => right.test(name.slice(0, -posix.extname(name).length)))
      .map(({ path }) =>
        warning(path, 1, `This file is not read, but ${kind} is. Move any edits there, and remove it.`),
      );
  });
}
