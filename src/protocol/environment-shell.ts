import * as z from "zod";

export const MAX_WINDOW_SIDE = 10_000;
export const MAX_COMMAND_LENGTH = 30_000;

const cells = z.int().min(1).max(MAX_WINDOW_SIDE);
const WindowSchema = z.strictObject({ rows: cells, columns: cells });

export const OpenShellSchema = z
  .strictObject({
    /** This is a program with its arguments. The default is bash. */
    command: z
      .array(z.string().refine((word) => !word.includes("\0"), "an argument cannot hold a NUL"))
      .min(1)
      .refine((words) => words.join(" ").length <= MAX_COMMAND_LENGTH, {
        // The message is made on demand, because loading locale data would slow every start.
        error: () => `a command has at most ${MAX_COMMAND_LENGTH.toLocaleString("en-US")} characters`,
      })
      .optional(),
    /** Asks for a terminal of this size. */
    window: WindowSchema.optional(),
    term: z
      .string()
      .regex(/^[\w.+-]{1,64}$/)
      .default("xterm-256color"),
    /** Connects to this loopback port of the sandbox, in place of running a program. */
    port: z.int().min(1).max(65_535).optional(),
  })
  .refine(({ port, command, window }) => !port || !(command || window), "port cannot be given with command or window");
export type OpenShell = z.infer<typeof OpenShellSchema>;

export const ShellInputSchema = z.strictObject({
  data: z.base64().optional(),
  window: WindowSchema.optional(),
  /** Closes standard input. */
  end: z.boolean().optional(),
});
export type ShellInput = z.infer<typeof ShellInputSchema>;

export const ShellOutputSchema = z.union([
  z.object({ event_type: z.enum(["stdout", "stderr"]), data: z.base64() }),
  z.object({ event_type: z.literal("exit"), code: z.int().min(0).max(255) }),
]);
export type ShellOutput = z.infer<typeof ShellOutputSchema>;

export type ShellEvent =
  | { event_type: "waiting" }
  | { event_type: "opened"; id: string }
  | { event_type: "error"; message: string }
  | ShellOutput;
