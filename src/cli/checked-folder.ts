import { existsSync } from "node:fs";
import { join, relative } from "node:path";
import { type AgentFolder, loadAgentFolder } from "../bundle/agent-folder.ts";
import { folderLayout } from "../bundle/folder-layout.ts";
import { checkLock } from "../packages/check-lock.ts";
import { BerthError } from "../protocol/errors.ts";
import { findingText } from "../runtime/bundles.ts";
import { warn } from "./progress.ts";

/** Marks a pulled folder. Like every .env file, it is never mounted or published, and no package can hold one. */
export const WITHHELD_FILE = ".env.withheld";

export function isPulled(folder: string): boolean {
  return existsSync(join(folderLayout(folder).root, WITHHELD_FILE));
}

/** An agent that is fit to run. Its warnings are shown, and its errors thrown. */
export async function loadCheckedFolder(folder: string): Promise<AgentFolder> {
  if (isPulled(folder)) {
    const fix = `Read it, and delete ${join(folder, WITHHELD_FILE)} to treat it as your own.`;
    throw new BerthError("permission_denied", `A pulled agent gets none of your variables or credentials. ${fix}`);
  }
  const agent = await loadAgentFolder(folder, process.env);
  const texts = (severity: string): string[] =>
    agent.bundle.findings
      .filter((finding) => finding.severity === severity)
      .map((finding) => findingText({ ...finding, file: relative(".", join(agent.root, finding.file)) }));
  if (texts("error").length > 0) throw new BerthError("invalid_request", texts("error").join("\n"));
  await checkLock(agent);
  for (const text of texts("warning")) warn(text);
  return agent;
}
