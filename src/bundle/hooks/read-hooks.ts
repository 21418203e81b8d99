import { BUILT_IN_NAMES } from "../../harness/tools/built-in.ts";
import type { BundleFile, Finding, Need } from "../bundle.ts";
import { bothPlaces, error, warning } from "../findings.ts";
import { LIMITS, TOO_LARGE } from "../limits.ts";
import { withoutComments } from "../scripts.ts";
import { compareText, decodeText, NOT_UTF8 } from "../text.ts";
import { isInWorkspace, scriptsOf } from "./command-paths.ts";
import { fixedFiles } from "./fixed-files.ts";
import { Mistake } from "./located-json.ts";
import { builtInToolsFor, compileMatcher } from "./matcher.ts";
import { parseRules } from "./parse-rules.ts";
import { commandsOf, type HookPolicy, type HookRule, isHooksFile } from "./policy.ts";

/** Returns undefined when there is no hooks.json, or when an error about it was added to `findings`. */
export async function readHooks(
  all: readonly BundleFile[],
  findings: Finding[],
  needs: Need[] = [],
): Promise<HookPolicy | undefined> {
  const files = all.filter(({ byAgent }) => !byAgent);
  const [file, other] = files.filter(({ path }) => isHooksFile(path)).sort((a, b) => compareText(b.path, a.path));
  if (!file) return undefined;
  const { path } = file;
  if (other) return void findings.push(bothPlaces(path, other.path));
  try {
    if (!path.endsWith("/hooks.json")) {
      findings.push(warning(path, 1, "Rename this file to hooks.json: other tools look for that exact name."));
    }
    const rules = await parseRules(await textOf(file));
    const commands = commandsOf(rules);
    const lines = commands.map(({ command }) => command);
    const used = await fixedFiles(lines, files);
    const fixed = used.map((each) => each.path);
    if (await dependOnJq(lines, used)) needs.push({ kind: "program", name: "jq", by: "hooks.json" });
    for (const { command, line } of commands) {
      for (const script of scriptsOf(command).filter((each) => !fixed.includes(each) && !isInWorkspace(each))) {
        findings.push(warning(path, line, `${script} is not among the agent's files, so this hook will fail. Add it.`));
      }
    }
    return { file: path, rules, fixed, unmatched: await unmatchedRules(path, rules) };
  } catch (cause) {
    if (!(cause instanceof Mistake)) throw cause;
    findings.push(error(path, cause.line, cause.message));
    return undefined;
  }
}

/** Most shell guards read their input with jq. Without it they see nothing and allow, often with no error. */
async function dependOnJq(commands: string[], files: BundleFile[]): Promise<boolean> {
  const scripts = files.filter(({ path }) => /\.(ba)?sh$|\/[^.]+$/.test(path));
  const texts = await Promise.all(scripts.map(async (file) => withoutComments(decodeText(await file.read()) ?? "")));
  // A script that names another interpreter may fall back on it.
  return [...commands, ...texts].some(
    (text) => /(?<![\w.-])jq +[-'".]/.test(text) && !/\b(python3?|node) +-/.test(text),
  );
}

async function unmatchedRules(file: string, rules: HookRule[]): Promise<Finding[]> {
  const findings: Finding[] = [];
  const fix = `It must match a whole name: ${BUILT_IN_NAMES.join(", ")}.`;
  for (const { matcher, line } of rules) {
    if (builtInToolsFor(await compileMatcher(matcher)).length > 0) continue;
    findings.push(warning(file, line, `The matcher "${matcher}" matches no known tool. ${fix}`));
  }
  return findings;
}

async function textOf(file: BundleFile): Promise<string> {
  if (file.size > LIMITS.parsedFileBytes) throw new Mistake(1, TOO_LARGE);
  const text = decodeText(await file.read());
  if (text === undefined) throw new Mistake(1, NOT_UTF8);
  return text;
}
