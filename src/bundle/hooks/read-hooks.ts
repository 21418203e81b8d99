import type { BundleFile, Finding } from "../bundle.ts";
import { error, warning } from "../findings.ts";
import { LIMITS, TOO_LARGE } from "../limits.ts";
import { compareText, decodeText, NOT_UTF8 } from "../text.ts";
import { isInWorkspace, scriptsOf } from "./command-paths.ts";
import { fixedFiles } from "./fixed-files.ts";
import { Mistake } from "./located-json.ts";
import { parseRules } from "./parse-rules.ts";
import { commandsOf, type HookPolicy, isHooksFile } from "./policy.ts";

const UTF16_MARKS: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };

/** Undefined when there is no hooks.json, or when an error about it was added to `findings`. */
export async function readHooks(all: readonly BundleFile[], findings: Finding[]): Promise<HookPolicy | undefined> {
  const files = all.filter(({ byAgent }) => !byAgent);
  const [file, other] = files.filter(({ path }) => isHooksFile(path)).sort((a, b) => compareText(b.path, a.path));
  if (!file) return undefined;
  const { path } = file;
  try {
    if (other) throw new Mistake(1, `There is also ${other.path}. Merge the two into one.`);
    if (!path.endsWith("/hooks.json")) {
      findings.push(warning(path, 1, "Rename this file to hooks.json: other tools look for that exact name."));
    }
    const rules = await parseRules(await textOf(file));
    const commands = commandsOf(rules);
    const lines = commands.map(({ command }) => command);
    const fixed = (await fixedFiles(lines, files)).map((each) => each.path);
    for (const { command, line } of commands) {
      for (const script of scriptsOf(command).filter((each) => !fixed.includes(each) && !isInWorkspace(each))) {
        findings.push(warning(path, line, `${script} is not among the agent's files, so this hook will fail. Add it.`));
      }
    }
    return { file: path, rules, fixed };
  } catch (cause) {
    if (!(cause instanceof Mistake)) throw cause;
    findings.push(error(path, cause.line, cause.message));
    return undefined;
  }
}

async function textOf(file: BundleFile): Promise<string> {
  if (file.size > LIMITS.parsedFileBytes) throw new Mistake(1, TOO_LARGE);
  const bytes = await file.read();
  // Windows PowerShell saves JSON as UTF-16.
  const utf16 = UTF16_MARKS[bytes.subarray(0, 2).join()];
  const text = decodeText(utf16 ? Buffer.from(new TextDecoder(utf16).decode(bytes)) : bytes);
  if (text === undefined) throw new Mistake(1, NOT_UTF8);
  return text;
}
