import * as z from "zod";
import { textOf } from "../../protocol/conversation.ts";
import type { CommandResult } from "../../sandbox/sandbox.ts";
import { failure, success } from "../tool.ts";
import { defineTool, optional } from "./define-tool.ts";

export const DEFAULT_TIMEOUT_SECONDS = 600;
export const MAX_TIMEOUT_SECONDS = 86_400;
export const MAX_OUTPUT_BYTES = 16_000;
const STDOUT = "[STDOUT]\n";
const STDERR = "[STDERR]\n";

// The code arrives on stdin: an argument is limited to 128 KiB, and `pkill -f NAME` would match the shell itself.
const INTERPRETERS = {
  bash: ["bash", "-c", 'eval "$(</dev/stdin)" </dev/null'],
  // Output is unbuffered, so that a timeout loses nothing that was printed.
  python: ["python3", "-u", "-"],
};

export const codeExecution = defineTool({
  name: "code_execution",
  description:
    "Run bash or Python code in the Linux sandbox and return what it prints. Each call is a new process that starts " +
    "in /: files persist, variables and cd do not. It cannot ask for input. Start servers in the background with &.",
  parameters: z.object({
    code: z.string(),
    language: optional(z.enum(["bash", "python"])).describe("Default bash"),
    timeout_seconds: optional(z.number().min(1).max(MAX_TIMEOUT_SECONDS)).describe(
      `Default ${DEFAULT_TIMEOUT_SECONDS}`,
    ),
  }),
  async run(
    { code, language = "bash", timeout_seconds = DEFAULT_TIMEOUT_SECONDS },
    { sandbox, signal, workingFolder },
  ) {
    // The agent may have deleted the folder, and must still be able to act.
    const start = workingFolder ? ["sh", "-c", 'cd -- "$0"; exec "$@"', workingFolder] : [];
    const result = await sandbox.exec(
      {
        argv: [...start, ...INTERPRETERS[language]],
        stdin: code,
        timeoutMs: timeout_seconds * 1000,
        maxOutputBytes: MAX_OUTPUT_BYTES,
      },
      signal,
    );
    if (result.exitCode === 0 && !result.timedOut) {
      return success(
        paragraphs([result.stderr ? bothStreams(result) : result.stdout || "(no output)", ...result.notes]),
      );
    }
    const ending = signal.aborted
      ? "The command was cancelled, and all processes that it started were ended. It may have done part of its work."
      : describeFailure(result, language, timeout_seconds);
    return failure(paragraphs([bothStreams(result), ending, ...hintsFor(result), ...result.notes]));
  },
  isOptional: true,
  display: ({ language }) => ({
    kind: "execute",
    label: language === "python" ? "Python" : "Command",
    code: "code",
    language: typeof language === "string" ? language : "bash",
  }),
  step: {
    arguments: ({ language, code }) => ({
      language: language === "python" ? "python" : "bash",
      code: typeof code === "string" ? code : "",
    }),
    result: ({ content }) => textOf(content),
  },
  hooks: {
    aliases: ["execute_code"],
    arguments: ({ language }) => ({ language: language ?? "bash" }),
    error: (text) =>
      text.startsWith(STDOUT) && text.includes(STDERR) ? text.slice(text.indexOf(STDERR) + STDERR.length) : undefined,
    foreignNames: ["Bash", "Shell", "run_shell_command", "run_in_terminal"],
    copilotName: "bash",
    cursorEvent: "beforeShellExecution",
    foreignInputs: ({ code }) => [{ command: code }],
  },
});

/** Overlayfs cannot rename a folder of a lower layer, and programs such as `git mv` give only the system's words. */
function hintsFor({ stderr }: CommandResult): string[] {
  const hint = "The sandbox cannot rename this folder in one system call. Use `mv`, which copies it instead.";
  return /Invalid cross-device link|EXDEV/.test(stderr) ? [hint] : [];
}

function bothStreams({ stdout, stderr }: CommandResult): string {
  return paragraphs([STDOUT + stdout, STDERR + stderr]);
}

function paragraphs(texts: string[]): string {
  return texts.map((text, index) => (index < texts.length - 1 ? text.replace(/\n$/, "") : text)).join("\n\n");
}

function describeFailure(result: CommandResult, language: string, timeoutSeconds: number): string {
  if (result.timedOut) {
    return (
      `Timed out after ${timeoutSeconds} s; the command and its children were ended. ` +
      "Raise timeout_seconds, or run it in the background: COMMAND >/tmp/log 2>&1 &"
    );
  }
  return `Exit code ${result.exitCode}. ${advice(result, language)}`.trimEnd();
}

function advice({ exitCode, stderr }: CommandResult, language: string): string {
  if (
    language === "bash" &&
    /syntax error near unexpected token `[^\n]*\n.*\w\(|: (import|from): command not/.test(stderr)
  ) {
    return 'This ran as bash. If it is Python, set language to "python".';
  }
  if (language === "python" && stderr.includes("SyntaxError")) {
    return 'This ran as Python. Fix the syntax or, for shell commands, set language to "bash".';
  }
  if (exitCode === 127) return "A command was not found. Check its name, install it, or use another.";
  if (exitCode === 137) return "It was killed, perhaps for using too much memory. Try working in smaller pieces.";
  // Commands such as grep and diff answer with their exit code, and there is nothing to fix.
  return stderr ? "Fix the cause shown above before running it again." : "";
}
