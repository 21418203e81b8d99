import { allNamesOf, type ToolIdentity } from "../../bundle/hooks/matcher.ts";
import type { OnError } from "../../bundle/hooks/policy.ts";
import type { LocalFile } from "../../bundle/local-file.ts";
import { labelOf } from "../../harness/hooks/hook-guard.ts";
import { BUILT_IN_NAMES, builtInTool } from "../../harness/tools/built-in.ts";
import type { ToolCall } from "../../protocol/conversation.ts";
import type { EnvironmentConfig } from "../../protocol/environment.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Emit, HookVerdict } from "../../protocol/events.ts";
import type { Simulation } from "../../protocol/hook-simulation.ts";
import { validate } from "../../protocol/validate.ts";
import type { Blueprint } from "../../store/agent-store.ts";
import type { Environments } from "../environments/environments.ts";
import { guardOf } from "../runs/run-guard.ts";
import type { Bundles } from "./bundles.ts";

/** This is a saved agent's base, or a local folder's settings and files. */
export interface HookSubject {
  base?: Blueprint;
  config?: EnvironmentConfig;
  files?: LocalFile[];
}

export type SimulateHooks = (
  project: string,
  subject: HookSubject,
  call: { tool: string; arguments: ToolCall["arguments"] },
  signal: AbortSignal,
) => Promise<Simulation>;

/** Runs the real pre-tool handlers on a call, in an environment that is then removed. The tool itself never runs. */
export function hookSimulator(environments: Environments, bundles: Bundles, onError: OnError): SimulateHooks {
  return async (project, subject, asked, signal) => {
    const tool = toolNamed(asked.tool);
    const { parameters, needs } = builtInTool(tool.name) ?? {};
    // Only the arguments of the tools that act on the sandbox alone are validated.
    const schema = !needs && parameters;
    const args = (schema ? validate(schema, asked.arguments) : asked.arguments) as ToolCall["arguments"];
    const call: ToolCall = { type: "tool_call", id: "simulated", name: tool.name, arguments: args };

    return environments.throwaway(project, subject, async (environment, sandbox, fetch) => {
      const bundle = await bundles.load(project, environment.bundleDigest);
      const guard = await guardOf(bundles, environment, bundle, { fetch, onError });
      const verdicts: HookVerdict[] = [];
      const emit: Emit = async ({ type, ...event }) => {
        if (type === "hook") verdicts.push(event as HookVerdict);
      };
      const reason = await guard?.before(call, { tool, sandbox, signal, emit });
      const rules = (guard?.matches(call, tool) ?? []).map(({ rule, payload }) => ({
        ...rule,
        handlers: rule.handlers.map(labelOf),
        payload,
      }));
      return { decision: reason === undefined ? "allow" : "deny", reason, rules, verdicts };
    });
  };
}

/** Finds a built-in tool by any of its names, or an MCP tool as `server:tool`. */
export function toolNamed(name: string): ToolIdentity {
  const [, server, tool] = /^([^:]+):(.+)$/.exec(name) ?? [];
  if (server && tool) return { name, mcp: { server, tool } };
  const own = BUILT_IN_NAMES.find((each) => allNamesOf({ name: each }).includes(name));
  if (own) return { name: own };
  const known = BUILT_IN_NAMES.join(", ");
  throw new BerthError("invalid_request", `There is no tool "${name}". Use ${known}, or SERVER:TOOL for an MCP tool.`);
}
