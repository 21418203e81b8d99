import type { AgentFolder } from "../bundle/agent-folder.ts";
import type { Finding } from "../bundle/bundle.ts";
import { error, warning } from "../bundle/findings.ts";
import { lintHooks } from "../bundle/hooks/lint-hooks.ts";
import { matchesHost } from "../egress/rules.ts";
import { rulesOf } from "../protocol/environment.ts";
import { ungrantedNeeds } from "../runtime/runs/check-needs.ts";

/** Where the hooks and the skills' needs do not fit agent.yaml. */
export async function ruleFindings(
  { bundle, files, manifest, onDisk }: AgentFolder,
  ceiling?: string[],
): Promise<Finding[]> {
  // An environment that exists has rules of its own, which may meet a need.
  const finding = manifest.environment?.environment_id ? warning : error;
  const needs = ungrantedNeeds(bundle, { ...manifest, ceiling }).map(({ by, message }) => {
    const folder = bundle.skills.find(({ name }) => name === by)?.folder;
    return finding(folder ? `${folder}/SKILL.md` : "/.agents/AGENTS.md", 1, message);
  });
  const tools = manifest.tools?.map(({ type }) => type);
  const hooks =
    bundle.hooks &&
    (await lintHooks(bundle.hooks, {
      files,
      hasShell: tools?.includes("code_execution") ?? true,
      hasMcpServers: tools?.includes("mcp_server") ?? false,
      allowsHost: (host) => rulesOf(manifest.environment?.network).some(({ domain }) => matchesHost(domain, host)),
    }));
  return [...needs, ...(hooks ?? [])].map((each) => ({ ...each, file: onDisk(each.file) }));
}
