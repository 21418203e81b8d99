import { posix } from "node:path";
import { type EnvironmentConfig, type NetworkRule, rulesOf, variablesOf } from "../protocol/environment.ts";
import { sha256 } from "../protocol/sha256.ts";
import type { AgentSummary } from "../protocol/summary.ts";
import type { ToolDeclaration } from "../protocol/tools.ts";
import type { Bundle, BundleFile } from "./bundle.ts";
import type { Manifest } from "./manifest.ts";
import { isBundlePath, isParsedFile, parseBundle } from "./parse-bundle.ts";
import { compareText, sorted } from "./text.ts";

/** By path. */
export type FileHashes = Record<string, string>;

/** What stands beside an agent's files, in agent.yaml or in the API. */
export type AgentSettings = Pick<Manifest, "instructions" | "tools" | "environment">;

/** For files on this machine or from a registry. A stored bundle has its hashes already. */
export async function summaryOf(files: BundleFile[], settings: AgentSettings): Promise<AgentSummary> {
  const hashes: FileHashes = {};
  for (const file of files) if (isBundlePath(file.path)) hashes[file.path] = sha256(await file.read());
  return summarise(await parseBundle(files), hashes, settings);
}

/** The digest is a stored format: the same agent must give the same one in every release, wherever it is read from. */
export function summarise(bundle: Bundle, hashes: FileHashes, settings: AgentSettings): AgentSummary {
  const { environment = {}, tools } = settings;
  const behaviour = {
    instructions: [settings.instructions?.trim(), bundle.instructions.trim()].filter(Boolean).join("\n\n"),
    skills: skillsOf(bundle, hashes),
    hooks: hooksOf(bundle),
    hook_files: sortedRecord((bundle.hooks?.fixed ?? []).map((path) => [path, hashes[path] ?? ""])),
    hosts: sorted(rulesOf(environment.network).map(ruleText)),
    credentials: credentialsOf(environment, tools),
    tools: sorted(tools?.map(toolText) ?? ["code_execution", "google_search", "url_context"]),
    ...(bundle.setup && { setup: bundle.setup }),
  };
  const remote = environment.sources?.filter(({ type }) => type !== "inline") ?? [];
  return {
    digest: `sha256:${sha256(JSON.stringify(behaviour))}`,
    version: bundle.version,
    ...behaviour,
    needs: sorted((bundle.needs ?? []).map(({ kind, name, by }) => `${kind} ${name}, for ${by}`)),
    sources: sorted(remote.map(({ source, ref, target }) => `${source}${ref ? ` at ${ref}` : ""} into ${target}`)),
  };
}

function skillsOf({ skills }: Bundle, hashes: FileHashes): AgentSummary["skills"] {
  const filesByFolder = new Map(skills.map(({ folder }): [string, [string, string][]] => [folder, []]));
  for (const [path, hash] of Object.entries(hashes)) {
    let folder = posix.dirname(path);
    while (folder !== "/" && !filesByFolder.has(folder)) folder = posix.dirname(folder);
    // SKILL.md counts by its meaning, so that its line endings do not.
    if (!isParsedFile(path)) filesByFolder.get(folder)?.push([posix.relative(folder, path), hash]);
  }
  return skills
    .map(({ name, version, description, body, folder }) => {
      return { name, version, description, body, files: sortedRecord(filesByFolder.get(folder) ?? []) };
    })
    .sort((a, b) => compareText(a.name, b.name));
}

/** One line for each handler, in the order that they run. Headers are named but not shown. */
function hooksOf({ hooks }: Bundle): string[] {
  return (hooks?.rules ?? []).flatMap(({ phase, matcher, handlers }) =>
    handlers.map((handler) => {
      const action = handler.type === "command" ? `run ${handler.command}` : `post to ${handler.url}`;
      const terms = [`${handler.timeoutSeconds} s`, handler.onError && `on error ${handler.onError}`];
      if (handler.type === "http") terms.push(...sorted(Object.keys(handler.headers)));
      return `${phase === "pre" ? "before" : "after"} ${matcher || "*"}: ${action} (${terms.filter(Boolean).join(", ")})`;
    }),
  );
}

function ruleText({ domain, methods, paths }: NetworkRule): string {
  const limits = [methods && sorted(methods).join(" ").toUpperCase(), paths && sorted(paths).join(" ")].filter(Boolean);
  return domain.toLowerCase() + (limits.length > 0 ? ` (only ${limits.join(" on ")})` : "");
}

/** By name alone, so that a rotation changes nothing and a digest tells nothing about a value. */
function credentialsOf(environment: EnvironmentConfig, tools: ToolDeclaration[] = []): string[] {
  const sent = (to: string, credential: string | undefined, headers: object | object[] = []): string[] =>
    [credential, ...[headers].flat().flatMap((map) => Object.keys(map).map((name) => `the header ${name}`))]
      .filter(Boolean)
      .map((secret) => `${secret}, sent to ${to}`);
  return sorted([
    ...rulesOf(environment.network).flatMap((rule) => sent(ruleText(rule), rule.credential, rule.transform)),
    ...tools.flatMap((tool) =>
      tool.type === "mcp_server" ? sent(urlText(tool.url), tool.credential, tool.headers) : [],
    ),
    ...Object.entries(variablesOf(environment.env)).flatMap(([name, variable]) =>
      "credential" in variable ? [`${variable.credential}, as $${name}`] : [],
    ),
  ]);
}

function toolText(tool: ToolDeclaration): string {
  if (tool.type === "function") return `function ${tool.name}`;
  if (tool.type !== "mcp_server") return tool.type;
  const allowed = tool.allowed_tools ? `, allowing ${JSON.stringify(tool.allowed_tools)}` : "";
  return `MCP server ${tool.name} at ${urlText(tool.url)}${allowed}`;
}

/** A query may hold a key. */
function urlText(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

function sortedRecord(entries: [string, string][]): Record<string, string> {
  return Object.fromEntries(entries.sort(([a], [b]) => compareText(a, b)));
}
