import { rulesOf } from "../egress/rules.ts";
import { Budget } from "../harness/budget.ts";
import { History } from "../harness/history.ts";
import { runLoop } from "../harness/loop.ts";
import { systemPrompt } from "../harness/prompt.ts";
import type { Search } from "../harness/web/search.ts";
import { type Model, ModelError } from "../models/model.ts";
import { BerthError, messageOf } from "../protocol/errors.ts";
import type { Emit, Notice, Outcome } from "../protocol/events.ts";
import { SandboxError } from "../sandbox/sandbox.ts";
import type { EventLog } from "../store/event-log.ts";
import type { InteractionRecord } from "../store/interaction-store.ts";
import { type Bundles, findingText } from "./bundles.ts";
import { egressEvents } from "./egress-events.ts";
import type { Environments } from "./environments.ts";
import type { Log } from "./log.ts";
import { toolset } from "./toolset.ts";

interface Parts {
  events: EventLog;
  environments: Environments;
  bundles: Bundles;
  log: Log;
  search: Search | undefined;
  defaultBudget: number;
}

/** Carries stored interactions out, each to its `finished` event. */
export class Runner {
  private readonly active = new Map<string, { stop: AbortController; done: Promise<void> }>();

  constructor(private readonly parts: Parts) {}

  start(run: InteractionRecord, model: Model): void {
    const stop = new AbortController();
    const done = this.finish(run, model, stop.signal)
      .catch((err) => this.parts.log.error({ err, interaction: run.id }, "the end of a run could not be stored"))
      .finally(() => this.active.delete(run.id));
    this.active.set(run.id, { stop, done });
  }

  /** Resolves when the run has ended. */
  async cancel(id: string, reason: string): Promise<void> {
    const run = this.active.get(id);
    run?.stop.abort(new Error(reason));
    await run?.done;
  }

  async cancelAll(reason: string): Promise<void> {
    await Promise.all([...this.active.keys()].map((id) => this.cancel(id, reason)));
  }

  private async finish(run: InteractionRecord, model: Model, signal: AbortSignal): Promise<void> {
    const emit = this.parts.events.writer(run, 1);
    const outcome = await this.execute(run, model, emit, signal).catch((error) => this.outcomeOf(error, run, signal));
    await emit({ type: "finished", ...outcome });
    this.parts.log.info({ interaction: run.id, status: outcome.status, code: outcome.error?.code }, "run finished");
  }

  private async execute(run: InteractionRecord, model: Model, emit: Emit, signal: AbortSignal): Promise<Outcome> {
    const { events, environments, bundles, search, defaultBudget } = this.parts;
    const { request } = run;
    const network = typeof request.environment === "object" ? request.environment.network : undefined;
    const environment = await environments.open(
      { project: run.project, id: run.environmentId },
      { network, signal, onDecision: egressEvents(emit) },
    );
    try {
      const hosts = rulesOf(environment.record.config.network).map(({ domain }) => domain);
      const bundle = await bundles.load(run.project, environment.record.bundleDigest);
      const { tools, notices: toolNotices } = toolset(
        { bundle, search, fetch: hosts.length > 0 ? environment.fetch : undefined },
        request.tools,
      );
      const notices: Notice[] = [
        ...environment.notices.map((message) => ({ code: "sandbox", message })),
        ...bundle.findings.map((finding) => ({ code: "agent_files", message: findingText(finding) })),
        ...toolNotices,
      ];
      for (const notice of notices) await emit({ type: "notice", ...notice });

      const outcome = await runLoop({
        model,
        system: systemPrompt({ stored: request.agent_instruction, bundle, call: request.system_instruction, hosts }),
        tools,
        history: new History(await events.conversation(run.id)),
        budget: new Budget(Number(request.agent_config.max_total_tokens ?? defaultBudget)),
        sandbox: environment.sandbox,
        emit,
        signal,
      });
      // Sources that could not be written fail the run even if no tool looked for them.
      await environment.sandbox;
      return outcome;
    } finally {
      await environment.release();
    }
  }

  private outcomeOf(error: unknown, run: InteractionRecord, signal: AbortSignal): Outcome {
    if (signal.aborted) return { status: "cancelled", error: { code: "CANCELLED", message: messageOf(signal.reason) } };
    if (error instanceof ModelError || error instanceof BerthError) {
      const usage = error instanceof ModelError ? error.usage : undefined;
      return { status: "failed", error: { code: error.code, message: error.message }, usage };
    }
    if (error instanceof SandboxError)
      return { status: "failed", error: { code: "sandbox_error", message: error.message } };
    this.parts.log.error({ err: error, interaction: run.id }, "run failed unexpectedly");
    return {
      status: "failed",
      error: { code: "api_error", message: "Berth hit an internal error. Its log has the cause." },
    };
  }
}
