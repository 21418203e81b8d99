import { existsSync } from "node:fs";
import * as z from "zod";
import { builtInTool } from "../../harness/tools/built-in.ts";
import type { ToolDefinition } from "../../harness/tools/define-tool.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import type { Simulation } from "../../protocol/hook-simulation.ts";
import { toolNamed } from "../../runtime/agents/simulate-hooks.ts";
import type { Settings } from "../../settings/settings.ts";
import { loadCheckedFolder } from "../checked-folder.ts";
import { EXIT } from "../exit-codes.ts";
import { openLocalRuntime } from "../local-runtime.ts";
import { printJson, printLines } from "../terminal.ts";

/** Shows what an agent's hooks say about one call. Returns 0 if they allow it, and 1 if they deny it. */
export async function testHooks(
  words: string[],
  options: { json?: boolean; grant?: string[] },
  given: Settings,
): Promise<number> {
  const [folder = ".", tool = "", text] = namesFolder(words) ? words : [".", ...words];
  if (words.length > 3) throw new BerthError("invalid_request", "There are too many arguments. Quote the last one.");
  const call = { tool, arguments: argumentsOf(toolNamed(tool).name, text) };
  const { agent, settings } = await loadCheckedFolder(folder, options.grant ?? [], given);
  const { manifest, files, dotenv } = agent;
  const runtime = await openLocalRuntime(settings, dotenv);
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) process.once(name, () => stop.abort());
  try {
    const subject = { config: manifest.environment, files };
    const simulation = await runtime.simulateHooks(settings.project, subject, call, stop.signal);
    if (options.json) printJson(simulation);
    else printLines(linesOf(simulation, tool));
    return simulation.decision === "allow" ? EXIT.done : EXIT.failed;
  } catch (error) {
    if (stop.signal.aborted) return EXIT.cancelled;
    throw error;
  } finally {
    await runtime.close();
  }
}

function namesFolder(words: string[]): boolean {
  const [first = ""] = words;
  return words.length > 2 || (words.length === 2 && !builtInTool(first) && existsSync(first));
}

function argumentsOf(name: string, text: string | undefined): Record<string, unknown> {
  const tool = builtInTool(name);
  // A shell group starts with a brace too, but not with a brace and a quote.
  if (tool && !/^\s*\{\s*(["'}]|\w+:)/.test(text ?? "")) return shortForm(tool, text ?? "");
  try {
    const value = JSON.parse(text ?? "{}");
    if (value?.constructor !== Object) throw new Error("it is another kind of value");
    return value;
  } catch (cause) {
    const message = `The arguments are not a JSON object (${messageOf(cause)}). Write them as '{"key": "value"}'.`;
    throw new BerthError("invalid_request", message);
  }
}

/** Plain text stands for a tool's first required argument. Any other that it requires is left empty. */
function shortForm({ parameters }: ToolDefinition, text: string): Record<string, unknown> {
  const { required: [first = "", ...rest] = [], properties } = z.toJSONSchema(parameters, { io: "input" });
  const value = Object(properties?.[first]).type === "array" ? [text] : text;
  return { [first]: value, ...Object.fromEntries(rest.map((key) => [key, ""])) };
}

function linesOf({ rules, verdicts, decision, reason }: Simulation, tool: string): string[] {
  const lines = rules.flatMap(({ group, phase, line, matcher, handlers }) => [
    `hooks.json:${line}: ${group}, ${phase}_tool_execution, matcher "${matcher}"`,
    ...handlers.flatMap((handler) => {
      if (phase === "post") return `  ${handler}: not run in a test`;
      const own = verdicts.filter((verdict) => verdict.group === group && verdict.handler === handler);
      return [...new Set(own.map((verdict) => `  ${handler}: ${describe(verdict)}`))];
    }),
  ]);
  if (rules.length === 0) lines.push(`No rule matches ${tool}.`);
  return [...lines, decision === "allow" ? "Allowed." : `Denied: ${reason}`];
}

function describe({ decision, error }: Simulation["verdicts"][number]): string {
  return error ? `${decision}, because ${error}` : decision;
}
