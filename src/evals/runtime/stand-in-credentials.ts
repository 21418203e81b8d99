import type { AgentFolder } from "../../bundle/agent-folder.ts";
import type { CreateCredential } from "../../protocol/credential.ts";
import { rulesOf, variablesOf } from "../../protocol/environment.ts";

/** Makes up a value for each credential that the agent names. */
export function standInCredentials({ manifest, bundle }: AgentFolder): CreateCredential[] {
  const rules = rulesOf(manifest.environment?.network);
  const hosts = rules.map(({ domain }) => domain).filter((domain) => domain !== "*");
  const placeholders = Object.values(variablesOf(manifest.environment?.env)).flatMap((variable) =>
    "credential" in variable ? variable.credential : [],
  );
  const ids = new Set([
    ...placeholders,
    ...rules.flatMap(({ credential }) => credential ?? []),
    ...(manifest.tools ?? []).flatMap((tool) => (tool.type === "mcp_server" && tool.credential) || []),
    ...(bundle.needs ?? []).flatMap(({ kind, name }) => (kind === "credential" ? name : [])),
  ]);
  return [...ids].map((id) =>
    placeholders.includes(id)
      ? {
          id,
          type: "environment_variable",
          value: `stand-in-for-${id}`,
          injection_location: ["header", "query", "body"],
          trusted_domains: hosts.length > 0 ? hosts : ["stand-in.test"],
        }
      : { id, type: "bearer_token", token: `stand-in-for-${id}` },
  );
}
