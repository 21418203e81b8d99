import { readFile } from "node:fs/promises";
import type { Finding } from "../bundle.ts";
import { warning } from "../findings.ts";
import type { LocalFile } from "../local-file.ts";
import { outsideScriptsOf, programsOf } from "./command-paths.ts";
import { builtInToolsFor, compileMatcher } from "./matcher.ts";
import type { Handler, HookPolicy } from "./policy.ts";

export interface HookSetting {
  files: LocalFile[];
  hasShell: boolean;
  /** Their tools are not known before a run. */
  hasMcpServers: boolean;
  allowsHost(host: string): boolean;
}

/** Finds what is valid in hooks.json, but will not work as its author means it to. */
export async function lintHooks(
  { file, rules, fixed, unmatched = [] }: HookPolicy,
  setting: HookSetting,
): Promise<Finding[]> {
  const findings = setting.hasMcpServers ? [] : [...unmatched];
  const warn = (line: number, message: string): void => void findings.push(warning(file, line, message));
  let fileRuleLine: number | undefined;
  let isShellGuarded = false;
  for (const { matcher, line, phase, handlers } of rules) {
    const guarded = phase === "pre" ? builtInToolsFor(await compileMatcher(matcher)) : [];
    if (guarded.some(({ isFileTool }) => isFileTool)) fileRuleLine ??= line;
    isShellGuarded ||= guarded.some(({ name }) => name === "code_execution");
    for (const handler of handlers)
      for (const problem of await problemsOf(handler, setting)) warn(handler.line, problem);
  }

  if (fileRuleLine && setting.hasShell && !isShellGuarded) {
    const message =
      "This rule guards a file tool, but the shell can do the same unseen. Add a rule for code_execution.";
    warn(fileRuleLine, message);
  }
  for (const { path, source } of setting.files.filter((each) => fixed.includes(each.path))) {
    if (!(await readFile(source)).includes("/.agents/workspace")) continue;
    warn(1, `${path} mentions /.agents/workspace, but hooks are given such paths as /workspace. Check for that.`);
  }
  return findings;
}

async function problemsOf(handler: Handler, { files, allowsHost }: HookSetting): Promise<string[]> {
  if (handler.type === "http") {
    const { hostname } = new URL(handler.url);
    return allowsHost(hostname)
      ? []
      : [`${hostname} is not in agent.yaml's allowlist, so this hook will fail. Add it.`];
  }
  const problems = outsideScriptsOf(handler.command).map(
    (path) => `${path} is missing, or the agent can change it. Keep it in the agent's folder and name it /.agents/….`,
  );
  const programs = programsOf(handler.command);
  for (const { path, mode } of files.filter((each) => programs.includes(each.path))) {
    if (!(mode & 0o100)) problems.push(`${path} is not executable, so this hook will fail. Run chmod +x on it.`);
  }
  return problems;
}
