import { join, relative } from "node:path";
import { type AgentFolder, loadAgentFolder } from "../bundle/agent-folder.ts";
import { checkLock } from "../packages/check-lock.ts";
import { BerthError } from "../protocol/errors.ts";
import { findingText } from "../runtime/bundles.ts";
import { warn } from "./progress.ts";

/** An agent that is fit to run. Its warnings are shown, and its errors thrown. */
export async function loadCheckedFolder(folder: string): Promise<AgentFolder> {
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
