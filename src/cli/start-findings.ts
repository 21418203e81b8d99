import type { AgentFolder } from "../bundle/agent-folder.ts";
import type { Finding } from "../bundle/bundle.ts";
import { error, refuseErrors } from "../bundle/findings.ts";
import { asBundleFile } from "../bundle/local-file.ts";
import { isBundlePath, parseBundle } from "../bundle/parse-bundle.ts";
import { BerthError } from "../protocol/errors.ts";
import { McpServers } from "../runtime/agents/mcp-servers.ts";
import { DataFolder } from "../runtime/data/data-folder.ts";
import { checkReuse } from "../runtime/environments/check-reuse.ts";
import { checkTools } from "../runtime/runs/toolset.ts";
import { checkSources } from "../runtime/sources/check.ts";
import { inlineFiles } from "../runtime/sources/inline.ts";
import { configuredNetwork } from "../runtime/wiring/network.ts";
import type { Settings } from "../settings/settings.ts";

/** The errors in agent.yaml that would stop a run, from the run's own checks. No store is opened and nothing is sent. */
export async function startFindings(agent: AgentFolder, settings: Settings): Promise<Finding[]> {
  const { manifestFile, manifest } = agent;
  if (!manifestFile) return [];
  const { environment = {}, tools } = manifest;
  const { egress } = configuredNetwork(settings, {}, DataFolder.at(settings.dataDir));
  // Whether a credential is stored is a fact about the machine that runs the agent.
  const mcp = new McpServers(egress, { checkUse: async () => {}, secret: () => Promise.reject() });
  const checks: (() => unknown)[] = [
    () => egress.check(environment.network),
    () => checkReuse(environment),
    () => checkSources(environment.sources ?? []),
    () => checkInlineFiles(agent),
    () => checkTools(mcp, settings.project, tools),
  ];
  const messages = new Set<string>();
  for (const check of checks) {
    try {
      await check();
    } catch (cause) {
      if (!(cause instanceof BerthError)) throw cause;
      messages.add(cause.message);
    }
  }
  return [...messages].map((message) => error(manifestFile, 1, message));
}

/** A run parses the inline sources alone, and then with the folder's files over them. */
async function checkInlineFiles({ manifest, files }: AgentFolder): Promise<void> {
  const inline = inlineFiles(manifest.environment?.sources)
    .filter(({ path }) => isBundlePath(path))
    .map(({ path, content }) => ({ path, size: content.length, read: async () => content }));
  if (inline.length === 0) return;
  for (const supplied of [inline, [...inline, ...files.map(asBundleFile)]]) {
    const { findings } = await parseBundle([...new Map(supplied.map((file) => [file.path, file])).values()]);
    refuseErrors(findings);
  }
}
