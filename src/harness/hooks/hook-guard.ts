import type { Skill } from "../../bundle/bundle.ts";
import {
  allNamesOf,
  compileMatcher,
  googleNamesOf,
  type Matcher,
  type ToolIdentity,
} from "../../bundle/hooks/matcher.ts";
import type { Handler, HookRule, OnError, Phase } from "../../bundle/hooks/policy.ts";
import type { ToolCall } from "../../protocol/conversation.ts";
import { messageOf } from "../../protocol/errors.ts";
import type { HookVerdict } from "../../protocol/events.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { PinnedFile } from "../../sandbox/sandbox.ts";
import type { Guard, GuardContext } from "../guard.ts";
import type { ToolOutput } from "../tool.ts";
import { runCommandHandler } from "./command-handler.ts";
import { fileContent, foreignPayloads } from "./foreign-payload.ts";
import { runHttpHandler } from "./http-handler.ts";
import { errorOf, hookArguments } from "./payload.ts";
import { realPath } from "./real-path.ts";
import { scriptText } from "./script-text.ts";

interface Parts {
  files: PinnedFile[];
  skills: Skill[];
  environmentId: string;
  fetch: Fetch;
  /** This applies to the handlers that have no `on_error`. */
  onError: OnError;
}

type Context = Omit<GuardContext, "tool"> & { tool: ToolIdentity };
type Outcome = Pick<HookVerdict, "decision" | "reason" | "error">;

/** All the handlers of a rule that matches a call are sent this part of the payload. */
export interface Match {
  rule: HookRule;
  match: Matcher;
  payload: { tool_call: { name: string; args: Record<string, unknown> }; environment_id: string };
}

/** Enforces hooks.json. */
export class HookGuard implements Guard {
  private readonly scripts = new Map<Handler, string>();

  private constructor(
    private readonly rules: { rule: HookRule; match: Matcher }[],
    private readonly parts: Parts,
  ) {}

  static async of(rules: HookRule[], parts: Parts): Promise<HookGuard> {
    const compiled = rules.map(async (rule) => ({ rule, match: await compileMatcher(rule.matcher) }));
    return new HookGuard(await Promise.all(compiled), parts);
  }

  /** A handler sees the tool under the name that its matcher uses, since its script compares with that one. */
  matches(call: ToolCall, tool: ToolIdentity): Match[] {
    const args = hookArguments(tool, call.arguments, this.parts.skills);
    return this.rules.flatMap(({ rule, match }) => {
      if (!match(allNamesOf(tool))) return [];
      const name = match(googleNamesOf(tool)) ?? tool.name;
      return { rule, match, payload: { tool_call: { name, args }, environment_id: this.parts.environmentId } };
    });
  }

  async before(call: ToolCall, context: Context): Promise<string | undefined> {
    const outcomes = await this.runAll("pre", call, context);
    const denial = reasonIn(outcomes);
    if (outcomes.length === 0 || denial !== undefined) return denial;
    const followed = await this.followLinks(call, context).catch((cause) => new Error(messageOf(cause)));
    if (!(followed instanceof Error)) return followed && reasonIn(await this.runAll("pre", followed, context));
    // The handlers cannot be asked about the real file, which counts as their failure.
    return reasonIn(await this.runAll("pre", call, context, () => Promise.reject(followed)));
  }

  async after(call: ToolCall, output: ToolOutput, context: Context): Promise<void> {
    await this.runAll("post", call, context, this.runner(context, errorOf(context.tool, output)));
  }

  /** Returns the same call on the file that its path leads to, if that has another name. */
  private async followLinks(call: ToolCall, context: Context): Promise<ToolCall | undefined> {
    const { path } = call.arguments;
    if (context.tool.mcp || typeof path !== "string") return undefined;
    const followed = { ...call, arguments: { ...call.arguments, path: await realPath(path, context) } };
    context.signal.throwIfAborted();
    const shown = (each: ToolCall): unknown => hookArguments(context.tool, each.arguments, this.parts.skills).path;
    return shown(followed) === shown(call) ? undefined : followed;
  }

  /** A denial stops no later handler, so that an audit hook sees the attempt. */
  private async runAll(phase: Phase, call: ToolCall, context: Context, run = this.runner(context)): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    for (const matched of this.matches(call, context.tool).filter(({ rule }) => rule.phase === phase)) {
      const { rule } = matched;
      for (const handler of rule.handlers) {
        context.signal.throwIfAborted();
        const outcome = await run(handler, matched).catch((cause) => this.failure(rule, handler, cause));
        // A handler that a cancel cut short has not failed, and must not fail open.
        context.signal.throwIfAborted();
        const about = { call_id: call.id, tool: call.name, phase, group: rule.group, handler: labelOf(handler) };
        await context.emit({ type: "hook", ...about, ...outcome });
        outcomes.push(outcome);
      }
    }
    return outcomes;
  }

  /** `error` is what a post hook is told of the call. */
  private runner(context: Context, error?: string): (handler: Handler, match: Match) => Promise<Outcome> {
    const { files, fetch, environmentId: session_id } = this.parts;
    return async (handler, { rule: { phase }, match, payload }) => {
      const script = this.scripts.get(handler) ?? scriptText(handler, files);
      this.scripts.set(handler, script);
      const call = { tool: context.tool, args: payload.tool_call.args, phase, match, script };
      const content = await fileContent(call, context.sandbox);
      for (const foreign of foreignPayloads(call)) {
        const sent = JSON.stringify({ ...payload, error, session_id, ...foreign, ...content });
        const request = { phase, payload: sent, input: JSON.parse(foreign.toolArgs) };
        const verdict = await (handler.type === "command"
          ? runCommandHandler(handler, request, files, context)
          : runHttpHandler(handler, request, fetch, context.signal));
        if (verdict.decision === "deny") return verdict;
      }
      return { decision: "allow" };
    };
  }

  private failure({ phase, group }: HookRule, { onError = this.parts.onError }: Handler, cause: unknown): Outcome {
    const error = messageOf(cause);
    if (phase === "post" || onError === "allow") return { decision: "allow", error };
    return { decision: "deny", reason: `The hook "${group}" failed: ${error}`, error };
  }
}

function reasonIn(outcomes: Outcome[]): string | undefined {
  return outcomes.find(({ decision }) => decision === "deny")?.reason;
}

/** A query may hold a token. */
export function labelOf(handler: Handler): string {
  return handler.type === "command" ? handler.command : handler.url.replace(/[?#].*/, "");
}
