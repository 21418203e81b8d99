import type { Finding } from "../../bundle/bundle.ts";
import { type Manifest, parseManifest } from "../../bundle/manifest.ts";
import { standIns } from "../../bundle/stand-in-variables.ts";
import { compareText } from "../../bundle/text.ts";
import { variablesOf } from "../../protocol/environment.ts";

/** Something of the user's that an agent cannot run without. */
export interface Ask {
  kind: "variable" | "credential" | "environment" | "internal host";
  name: string;
  /** Where it would go. */
  use?: string;
}

/** Reads agent.yaml with nobody's variables, and says which it uses. */
export function readBlind(yaml: string): { manifest: Manifest; findings: Finding[]; variables: string[] } {
  const used = new Set<string>();
  const parsed = parseManifest("agent.yaml", yaml, standIns(yaml, used));
  return { ...parsed, variables: [...used].sort(compareText) };
}

/** Sources have no credentials of their own: they use those of the rules. */
export function asksOf(manifest: Manifest, variables: string[], internalHosts: string[] = []): Ask[] {
  const { environment = {}, tools = [] } = manifest;
  const allowlist = environment.network === "disabled" ? undefined : environment.network?.allowlist;
  const receivers = [
    ...(Array.isArray(allowlist) ? allowlist : []).map((rule) => ({ ...rule, host: rule.domain.toLowerCase() })),
    ...tools.flatMap((tool) => (tool.type === "mcp_server" ? [{ ...tool, host: hostOf(tool.url) }] : [])),
  ];
  const named = [
    ...receivers.map(({ host }) => host),
    ...(environment.sources ?? []).map(({ source }) => hostOf(source)),
  ];
  const asks = (kind: Ask["kind"], name: string | undefined, use?: string): Ask[] =>
    name ? [{ kind, name, use }] : [];

  const useOf = (name: string): string => {
    const count = (value: unknown): number => JSON.stringify(value).split(`\${${name}}`).length - 1;
    const hosts = receivers.filter((each) => count({ ...each, host: "" }) > 0);
    const isOnlySent = count(hosts.map((each) => ({ ...each, host: "" }))) === count(manifest);
    return hosts.length > 0 && isOnlySent
      ? `sent to ${hosts.map(({ host }) => host).join(", ")}`
      : "which the agent may be able to read";
  };
  return [
    ...variables.flatMap((name) => asks("variable", name, useOf(name))),
    ...receivers.flatMap(({ credential, host }) => asks("credential", credential, `sent to ${host}`)),
    ...Object.entries(variablesOf(environment.env)).flatMap(([name, variable]) =>
      "credential" in variable ? asks("credential", variable.credential, `as $${name}`) : [],
    ),
    ...asks("environment", environment.environment_id, "with its files, rules and credentials"),
    ...internalHosts.flatMap((host) => (named.includes(host) ? asks("internal host", host) : [])),
  ];
}

function hostOf(url = ""): string {
  return URL.parse(url.trim())?.hostname.toLowerCase() ?? "";
}
