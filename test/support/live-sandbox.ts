import { afterAll, beforeAll } from "vitest";
import type { Tool } from "../../src/harness/tool.ts";
import { textOf } from "../../src/protocol/conversation.ts";
import type { Command, Sandbox } from "../../src/sandbox/sandbox.ts";
import { started, testDisks } from "./sandbox.ts";

/** One real sandbox for all the tests of a file or `describe` block. */
export function liveSandbox() {
  const live = {
    sandbox: undefined as unknown as Sandbox,

    bash: (code: string, command: Partial<Command> = {}, signal?: AbortSignal) =>
      live.sandbox.exec({ argv: ["bash", "-c", code], timeoutMs: 60_000, maxOutputBytes: 10_000, ...command }, signal),

    /** For set-up and inspection: the output of a script that must succeed. */
    async output(code: string) {
      const result = await live.bash(`set -e\n${code}`);
      if (result.exitCode !== 0) throw new Error(`Exit code ${result.exitCode}: ${result.stderr}`);
      return result.stdout;
    },

    /** The most memory that the guest has held since it started. */
    async guestPeakKb() {
      return Number(/VmHWM:\s+(\d+)/.exec(await live.output("cat /proc/$PPID/status"))[1]);
    },

    async call(tool: Tool, args: object, signal = new AbortController().signal) {
      const output = await tool.run(tool.parameters.parse(args), { sandbox: live.sandbox, signal });
      return { ...output, text: textOf(output.content) };
    },
  };
  let stop = async () => {};
  beforeAll(async () => {
    const { disks, dispose } = await testDisks();
    stop = dispose;
    await disks.create("live");
    const lease = await started(disks, "live");
    live.sandbox = lease.sandbox;
    stop = async () => {
      await lease.release();
      await dispose();
    };
  });
  afterAll(() => stop());
  return live;
}
