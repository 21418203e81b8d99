import { posix } from "node:path";
import type { Bundle, Need } from "../../bundle/bundle.ts";
import { matchesHost } from "../../egress/rules.ts";
import { type EnvironmentConfig, rulesOf, variablesOf } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { ToolDeclaration } from "../../protocol/tools.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

/** A run is given these. A need is only ever compared with them, and adds nothing to them. */
export interface Grants {
  environment?: Pick<EnvironmentConfig, "network" | "env">;
  tools?: ToolDeclaration[];
  /** This is the operator's limit on hosts. */
  ceiling?: string[];
}

const FIND_MISSING = 'for name; do command -v "$name" > /dev/null || echo "$name"; done';

/** Throws before the model is called. It waits for the sandbox only if a program is needed. */
export async function checkNeeds(
  bundle: Bundle,
  grants: Grants,
  sandbox: Promise<Sandbox>,
  signal: AbortSignal,
): Promise<void> {
  const unmet = [...missingSkills(bundle), ...ungrantedNeeds(bundle, grants).map(({ message }) => message)];
  const programs = bundle.needs?.filter(({ kind }) => kind === "program") ?? [];
  if (programs.length > 0) {
    const argv = ["sh", "-c", FIND_MISSING, "sh", ...new Set(programs.map(({ name }) => name))];
    const { stdout } = await (await sandbox).exec({ argv, timeoutMs: 30_000, maxOutputBytes: 2 ** 20 }, signal);
    const missing = new Set(stdout.split("\n"));
    for (const { name, by } of programs.filter((need) => missing.has(need.name))) {
      unmet.push(
        `${by} needs the program ${name}, which the sandbox lacks. Install it with the system's package manager on the machine that runs Berth.`,
      );
    }
  }
  if (unmet.length > 0) throw new BerthError("failed_precondition", unmet.join("\n"));
}

/** Lists the hosts and credentials that are needed and not given, each with its fix. */
export function ungrantedNeeds(
  { needs = [] }: Bundle,
  { environment, tools = [], ceiling }: Grants,
): (Need & { message: string })[] {
  const rules = rulesOf(environment?.network);
  const variables = Object.entries(variablesOf(environment?.env));
  const credentials = new Set([
    ...rules.map(({ credential }) => credential),
    ...tools.map((tool) => (tool.type === "mcp_server" ? tool.credential : undefined)),
    ...variables.flatMap(([name, variable]) =>
      "credential" in variable ? [name, variable.credential] : variable.value ? [name] : [],
    ),
  ]);
  const fixFor = ({ kind, name }: Need): string | undefined => {
    if (kind === "program") return undefined;
    if (kind === "credential") {
      if (credentials.has(name)) return undefined;
      return "which the environment does not give. Store it with `berth secret`, and name it in a network rule or under env, in agent.yaml or the request.";
    }
    // Only a wildcard rule matches a name that nobody would list.
    const allows = (pattern: string): boolean => matchesHost(pattern, name.replace("*", "any-host-at-all"));
    if (ceiling && !ceiling.some(allows)) return "which BERTH_EGRESS_CEILING rules out. Ask the operator to add it.";
    if (rules.some(({ domain }) => allows(domain))) return undefined;
    return `which the network rules do not allow. If you agree, add \`- domain: "${name}"\` to the allowlist, in agent.yaml or the request.`;
  };
  return needs.flatMap((need) => {
    const fix = fixFor(need);
    return fix ? { ...need, message: `${need.by} needs the ${need.kind} ${need.name}, ${fix}` } : [];
  });
}

/** Files that come through the API were never checked against a lock. */
function missingSkills({ requires = [], skills }: Bundle): string[] {
  const present = new Set(skills.flatMap(({ name, folder }) => [name, posix.basename(folder)]));
  return requires
    .filter(({ name }) => !present.has(name))
    .map(
      ({ name }) =>
        `AGENTS.md requires the skill ${name}, which is not among its files. Run \`berth install\`, and send skills/ too.`,
    );
}
