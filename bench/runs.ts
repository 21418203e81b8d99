import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "../src/models/scripted.ts";
import { DEFAULT_PROJECT } from "../src/runtime/runtime.ts";
import type { startServer } from "../test/support/server.ts";
import { timeEach } from "./measure.ts";

export type Server = Awaited<ReturnType<typeof startServer>>;

export const echo = (word: string | number) => ({
  calls: [{ name: "code_execution", arguments: { code: `echo ${word}` } }],
});

export function requireCompleted(run: { status?: string; errors?: unknown; error?: unknown }): void {
  if (run.status !== "completed") throw new Error(`A run went wrong: ${JSON.stringify(run.errors ?? run.error)}`);
}

/** Milliseconds from sending the request until the model is first called, and until it has a command's output. */
export async function timeStart(
  server: Server,
  agent: string,
  modelMs = 0,
): Promise<{ firstCall: number; firstOutput: number }> {
  const askedAt: number[] = [];
  server.use(
    scriptedModel(async (_, turn) => {
      askedAt.push(performance.now() - startedAt);
      if (turn === 0 && modelMs > 0) await sleep(modelMs);
      return turn === 0 ? echo("ready") : "done";
    }),
  );
  const startedAt = performance.now();
  const run = await server.run("go", { agent });
  if (run.steps?.[1]?.result !== "ready\n") throw new Error(`The run went wrong: ${JSON.stringify(run)}`);
  await server.call(`/environments/${run.environment_id}`, { method: "DELETE" });
  return { firstCall: askedAt[0], firstOutput: askedAt[1] };
}

/** From each model call to the next: the reply, the command, and the storing of both. The first step is left out. */
export async function timeSteps(server: Server, steps: number): Promise<number[]> {
  const askedAt: number[] = [];
  const model = server.use(
    scriptedModel(({ purpose }) => {
      model.requests.length = 0;
      if (purpose) return "Notes.";
      const turn = askedAt.push(performance.now());
      return { ...(turn <= steps + 1 ? echo(turn) : { text: "done" }), usage: { input: 1, output: 1 } };
    }),
  );
  requireCompleted(await server.run("go"));
  return askedAt.slice(2).map((time, index) => time - askedAt[index + 1]);
}

/** Below the API: from the server's call to the guest until it has the output. */
export async function timeCommands({ call, runtime }: Server, count: number): Promise<number[]> {
  const { id } = await call("/environments", { body: {} });
  const environment = await runtime.environments.open({ project: DEFAULT_PROJECT, id });
  const sandbox = await environment.sandbox;
  const times = await timeEach(count, async () => {
    const { stdout } = await sandbox.exec({ argv: ["echo", "ready"], timeoutMs: 10_000, maxOutputBytes: 100 });
    if (stdout !== "ready\n") throw new Error(`The command printed ${JSON.stringify(stdout)}.`);
  });
  await environment.release();
  return times;
}
