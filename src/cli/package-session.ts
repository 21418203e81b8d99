import { loadAgentFolder } from "../bundle/agent-folder.ts";
import { type Change, changesBetween } from "../bundle/changes.ts";
import { findingText } from "../bundle/findings.ts";
import { asBundleFile } from "../bundle/local-file.ts";
import { summaryOf } from "../bundle/summary.ts";
import type { Step } from "../packages/apply.ts";
import { Project } from "../packages/project.ts";
import { releaseText, shortPin } from "../packages/requirement.ts";
import { Sources } from "../packages/sources.ts";
import { BerthError } from "../protocol/errors.ts";
import type { Settings } from "../settings/settings.ts";
import { warn } from "./progress.ts";
import { paint, plain, tell } from "./terminal.ts";

export interface PackageOptions {
  dir: string;
  offline?: boolean;
  fixLock?: boolean;
}

export async function withProject<T>(
  options: PackageOptions,
  { cacheDir }: Pick<Settings, "cacheDir">,
  work: (project: Project, sources: Sources) => Promise<T>,
): Promise<T> {
  const agent = await loadAgentFolder(options.dir, {});
  // With its requirements unread, the agent would seem to need nothing. A fault in another file can wait.
  const findings = agent.bundle.findings.filter(({ file }) => /agents\.md/i.test(file));
  if (findings.some(({ severity }) => severity === "error")) {
    throw new BerthError("invalid_request", findings.map(findingText).join("\n"));
  }
  const project = new Project(agent, options);
  const sources = new Sources(project, { ...options, cacheDir, warn });
  try {
    return await work(project, sources);
  } finally {
    sources.close();
  }
}

/** What these steps would change in the agent that runs. */
export async function changesOf({ agent }: Project, steps: Step[]): Promise<Change[]> {
  const before = agent.files.map(asBundleFile);
  const names = new Set(steps.filter(({ touchesFolder }) => touchesFolder).map(({ name }) => name));
  if (names.size === 0) return [];
  const kept = before.filter(({ path }) => !names.has(/^\/\.agents\/skills\/([^/]+)\//i.exec(path)?.[1] ?? ""));
  const added = steps.flatMap(({ name, after }) =>
    (after && names.has(name) ? after.files : []).map(({ path, content }) => ({
      path: `/.agents/skills/${name}/${path}`,
      size: content.length,
      read: async () => content,
    })),
  );
  return changesBetween(await summaryOf(before, agent.manifest), await summaryOf([...kept, ...added], agent.manifest));
}

export function printSteps(steps: Step[]): void {
  for (const { name, before, after } of steps) {
    const next = after?.entry;
    if (!next) line("red", "Removed", `${name} ${before ? releaseText(before) : ""}`);
    else if (!before) line("green", "Added", `${name} ${releaseText(next)} (${next.source})`);
    else if (before.hash === next.hash && before.pin === next.pin)
      line("green", "Installed", `${name} ${releaseText(next)}`);
    else line("green", "Updated", `${name} ${moveText(before, next)}`);
  }
}

type Locked = NonNullable<Step["before"]>;

/** A version that stays while its content changes is shown with both pins. */
export function moveText(before: Locked, after: Locked): string {
  const isMoved = before.version !== undefined && before.version === after.version;
  const text = (each: Locked): string => releaseText(each) + (isMoved ? ` (${shortPin(each.pin ?? each.hash)})` : "");
  return `${text(before)} → ${text(after)}`;
}

export function warnOfEdits(edited: string[]): void {
  for (const edit of edited) warn(`${edit}, and was left alone. The agent will not run until it matches agents.lock.`);
}

function line(colour: "red" | "green", verb: string, text: string): void {
  tell(`${paint(colour, verb.padStart(9))} ${plain(text).trimEnd()}`);
}
