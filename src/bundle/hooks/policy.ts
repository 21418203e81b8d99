import type { Finding } from "../bundle.ts";

export type Phase = "pre" | "post";
export type OnError = "deny" | "allow";

export type Handler = { line: number; timeoutSeconds: number; onError?: OnError } & (
  | { type: "command"; command: string }
  | { type: "http"; url: string; headers: Record<string, string> }
);

export interface HookRule {
  group: string;
  phase: Phase;
  line: number;
  matcher: string;
  handlers: Handler[];
}

export interface HookPolicy {
  file: string;
  /** These come from the enabled groups, in the file's order. */
  rules: HookRule[];
  /** The commands use these supplied files. */
  fixed: string[];
  /** Each rule that matches no built-in tool gets a warning, which holds unless the run has an MCP server. */
  unmatched?: Finding[];
}

export function isHooksFile(path: string): boolean {
  return /^(\/\.agents)?\/hooks\.json$/i.test(path);
}

export function commandsOf(rules: HookRule[]): Extract<Handler, { type: "command" }>[] {
  return rules.flatMap(({ handlers }) => handlers).filter((handler) => handler.type === "command");
}
