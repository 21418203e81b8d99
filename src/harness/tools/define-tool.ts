import * as z from "zod";
import type { Skill } from "../../bundle/bundle.ts";
import type { ToolResult } from "../../protocol/conversation.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { CallDisplay } from "../../protocol/tools.ts";
import type { Tool, ToolContext } from "../tool.ts";
import type { Search } from "../web/search.ts";

/** Only `run` gets validated arguments. Everywhere else they may have any shape that a model can send. */
export type RawArguments = Record<string, unknown>;

/** A run may lack any of these. */
export interface ToolServices {
  skills: Skill[];
  /** It enforces the network rules and follows redirects. */
  fetch: Fetch;
  search: Search;
}

/** This is all that Berth knows about a built-in tool. */
export interface ToolDefinition<Arguments = unknown, Need extends keyof ToolServices = keyof ToolServices>
  extends Tool<Arguments, ToolContext & Pick<ToolServices, Need>> {
  /** The tool is offered only in a run that has these services, and `run` gets them in its context. */
  needs?: Need[];
  /** A request that lists `tools` gets this one only if it is in the list. */
  isOptional?: boolean;
  isFileTool?: boolean;
  /** Says how the terminal and the console show a call. */
  display(args: RawArguments): CallDisplay;
  /** Fills Google's steps `NAME_call` and `NAME_result`. Without it, a call is a `function_call` step. */
  step?: { arguments(args: RawArguments): RawArguments; result(result: ToolResult): unknown };
  /** Google's newer base agent has another name and other keys for the tool, both in steps and in hooks. */
  renamed?: { name: string; arguments(args: RawArguments): RawArguments };
  hooks?: HookView;
}

/** By default, hooks see a call under the tool's own name and with its own arguments. */
export interface HookView {
  /** Hooks written for Google's base agents also match these names. */
  aliases?: string[];
  /** Adds keys that such hooks read, and normalises the values that the tool accepts in several spellings. */
  arguments?(args: RawArguments, skills: Skill[]): RawArguments;
  /** Picks the part of the output that a post hook gets as `error`. By default, that is all of a failure. */
  error?(text: string): string | undefined;
  /** Other agent tools use these names: Claude Code's comes first, then Codex's, Cursor's, Gemini CLI's, VS Code's. */
  foreignNames: string[];
  /** Gives the input under their keys. They take one URL or query at a time, so one call may give several inputs. */
  foreignInputs?(args: RawArguments): RawArguments[];
  copilotName: string;
  cursorEvent?: string;
  /** Codex makes every change to a file as a patch, which starts with this verb. */
  patchVerb?: "Add" | "Update" | "Delete";
}

/** Infers the arguments of `run` from `parameters`, and its context from `needs`. */
export function defineTool<Arguments, Need extends keyof ToolServices = never>(
  tool: ToolDefinition<Arguments, Need>,
): ToolDefinition<Arguments, Need> {
  return tool;
}

/** The caller has checked that `services` holds all that the tool needs. */
export function withServices(tool: ToolDefinition, services: Partial<ToolServices>): Tool {
  return { ...tool, run: (args, context) => tool.run(args, { ...context, ...(services as ToolServices) }) };
}

/** Builds the step of a tool that takes a list of strings. The list keeps that shape whatever the model sent. */
export function listStep(key: string): ToolDefinition["step"] {
  return {
    arguments: (args) => ({ [key]: [args[key]].flat().filter((item) => typeof item === "string") }),
    result: ({ step_result }) => step_result ?? [],
  };
}

/** Declares an optional argument. Models also send null for those, which is accepted but not in the JSON Schema. */
export function optional<Value>(schema: z.ZodType<Value>): z.ZodOptional<z.ZodType<Value | undefined>> {
  return z.preprocess((value) => value ?? undefined, schema.optional()).optional();
}
