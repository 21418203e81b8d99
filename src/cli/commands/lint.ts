import { join, relative } from "node:path";
import { type AgentFolder, loadAgentFolder } from "../../bundle/agent-folder.ts";
import type { Finding } from "../../bundle/bundle.ts";
import { skillCatalogue } from "../../bundle/catalogue.ts";
import { error, sortFindings, warning } from "../../bundle/findings.ts";
import { lintHooks } from "../../bundle/hooks/lint-hooks.ts";
import { LIMITS } from "../../bundle/limits.ts";
import { LOCK_NAME } from "../../bundle/lockfile.ts";
import { matchesHost, rulesOf } from "../../egress/rules.ts";
import { checkLock } from "../../packages/check-lock.ts";
import { BerthError } from "../../protocol/errors.ts";
import { ungrantedNeeds } from "../../runtime/runs/check-needs.ts";
import { plain, printJson } from "../terminal.ts";

const CHARACTERS_PER_TOKEN = 4;

/** Prints what is wrong with an agent. Errors make it return 1; with `strict`, so do warnings. */
export async function lint(folder: string, options: { strict?: boolean; json?: boolean }): Promise<number> {
  const agent = await loadAgentFolder(folder, process.env);
  const { root, name, bundle, files } = agent;
  const all = sortFindings([...bundle.findings, ...(await hookFindings(agent)), ...(await requiresFindings(agent))]);
  const findings = all.map((finding) => ({ ...finding, file: relative(".", join(root, finding.file)) }));
  const errors = findings.filter(({ severity }) => severity === "error").length;
  const ok = (options.strict ? findings.length : errors) === 0;
  const { text, cut } = skillCatalogue(bundle.skills);
  const tokens = Math.ceil(text.length / CHARACTERS_PER_TOKEN);

  if (options.json) {
    const skills = bundle.skills.map(({ name, description, folder }) => ({ name, description, folder }));
    const catalogue = { characters: text.length, budget: LIMITS.catalogueCharacters, estimated_tokens: tokens, cut };
    const hooks = bundle.hooks && { rules: bundle.hooks.rules.length, fixed: bundle.hooks.fixed };
    printJson({ ok, name, findings, skills, catalogue, hooks, files: files.map(({ path }) => path) });
  } else {
    const counts = [
      count(bundle.skills.length, "skill"),
      `${count(files.length, "file")} to mount`,
      count(errors, "error"),
      count(findings.length - errors, "warning"),
    ];
    const lines = [
      ...findings.map(({ file, line, severity, message }) => `${file}:${line}: ${severity}: ${message}`),
      `${name}: ${counts.join(", ")}`,
      `Skill catalogue: ${text.length} of ${LIMITS.catalogueCharacters} characters, about ${tokens} tokens in every request`,
    ];
    if (bundle.hooks) {
      const { rules, fixed } = bundle.hooks;
      lines.push(`Hooks: ${count(rules.length, "rule")}; fixed files: ${fixed.map(agent.onDisk).join(", ") || "none"}`);
    }
    // A line break in a file's name must not pass for another finding.
    process.stdout.write(lines.map((line) => `${plain(line).replaceAll("\n", " ")}\n`).join(""));
  }
  return ok ? 0 : 1;
}

async function hookFindings({ bundle, files, manifest, onDisk }: AgentFolder): Promise<Finding[]> {
  if (!bundle.hooks) return [];
  const tools = manifest.tools?.map(({ type }) => type);
  const findings = await lintHooks(bundle.hooks, {
    files,
    hasShell: tools?.includes("code_execution") ?? true,
    hasMcpServers: tools?.includes("mcp_server") ?? false,
    allowsHost: (host) => rulesOf(manifest.environment?.network).some(({ domain }) => matchesHost(domain, host)),
  });
  return findings.map((finding) => ({ ...finding, file: onDisk(finding.file) }));
}

async function requiresFindings(agent: AgentFolder): Promise<Finding[]> {
  const { bundle, manifest, onDisk } = agent;
  // Only warnings, since a request may grant what agent.yaml does not.
  const findings = ungrantedNeeds(bundle, manifest).map(({ by, message }) => {
    const folder = bundle.skills.find(({ name }) => name === by)?.folder;
    return warning(onDisk(folder ? `${folder}/SKILL.md` : "/.agents/AGENTS.md"), 1, message);
  });
  try {
    await checkLock(agent);
    return findings;
  } catch (cause) {
    if (!(cause instanceof BerthError)) throw cause;
    return [
      ...findings,
      error(onDisk(`/.agents/${LOCK_NAME}`), 1, cause.message.replace(/:\n */, ": ").replace(/\n */g, ". ")),
    ];
  }
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}
