import type { AgentFolder } from "../bundle/agent-folder.ts";
import type { Finding } from "../bundle/bundle.ts";
import { warning } from "../bundle/findings.ts";
import { lintHooks } from "../bundle/hooks/lint-hooks.ts";
import { matchesHost, rulesOf } from "../egress/rules.ts";
import { ungrantedNeeds } from "../runtime/runs/check-needs.ts";

/** Where the hooks and the skills' needs do not fit agent.yaml. */
export async function ruleFindings({ bundle, files, manifest, onDisk }: AgentFolder): Promise<Finding[]> {
  // Only warnings, since a request may grant what agent.yaml does not.
  const needs = ungrantedNeeds(bundle, manifest).map(({ by, message }) => {
    const folder = bundle.skills.find(({ name }) => name === by)?.folder;
    return warning(folder ? `${folder}/SKILL.md` : "/.agents/AGENTS.md", 1, message);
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
  return [...needs, ...(hooks ?? [])].map((finding) => ({ ...finding, file: onDisk(finding.file) }));
}
