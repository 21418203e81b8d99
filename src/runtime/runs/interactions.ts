import { randomBytes } from "node:crypto";
import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { BerthError } from "../../protocol/errors.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import type { CreateInteraction, Interaction } from "../../protocol/interaction.ts";
import type { StreamEvent } from "../../protocol/stream.ts";
import { AlreadyAnswered, type InteractionRecord, NOBODY } from "../../store/interaction-store.ts";
import type { Agents } from "../agents/agents.ts";
import { interactionOf, streamOf } from "../views/interaction-views.ts";
import type { RunParts } from "./execute-run.ts";
import { repeatAnswer } from "./function-results.ts";
import { type BranchPoint, type LocalAgent, prepareRun } from "./prepare-run.ts";
import type { Recovery } from "./recovery.ts";
import type { RunHistory } from "./run-history.ts";
import { cancelled } from "./run-stop.ts";
import type { Runner } from "./runner.ts";

/** A cancel waits this long for another process to act on it. */
const CANCEL_WAIT_MS = 5000;
/** A run that answers function calls outlives its connection by this long. The SDKs retry within eight seconds. */
export const RETRY_GRACE_MS = 10_000;
const HUNG_UP = "The client closed its connection.";

interface Parts extends RunParts {
  agents: Agents;
  history: RunHistory;
  runner: Runner;
  recovery: Recovery;
}

export interface StartOptions {
  id?: string;
  local?: LocalAgent;
  branch?: BranchPoint;
}

export function newInteractionId(): string {
  return `v1_${randomBytes(18).toString("base64url")}`;
}

export class Interactions {
  constructor(private readonly parts: Parts) {}

  /** Stores the interaction and starts its run. An answer that was sent before gets the run that it started then. */
  async create(project: string, asked: CreateInteraction, options: StartOptions = {}): Promise<InteractionRecord> {
    const { previous_interaction_id: parentId, input } = asked;
    const waiting = parentId && input.results.length > 0 ? await this.find(project, parentId) : undefined;
    if (waiting?.request.answer)
      return repeatAnswer(this.parts.store.interactions, waiting, waiting.request.answer, input);
    return this.start(project, asked, options).catch((error) => {
      // Another request came first, and the next look finds its answer.
      if (error instanceof AlreadyAnswered) return this.create(project, asked, options);
      throw error;
    });
  }

  private async start(
    project: string,
    asked: CreateInteraction,
    { local, branch, id = newInteractionId() }: StartOptions,
  ): Promise<InteractionRecord> {
    const { store, runner, recovery } = this.parts;
    const isForAnyReplica = asked.background && recovery.queue;
    const refusal = runner.refusal(isForAnyReplica ? await store.interactions.countUnclaimed() : 0);
    if (refusal) throw refusal;
    const storeFor = async (owner: string): Promise<InteractionRecord> => {
      const { previous_interaction_id: parentId = null } = asked;
      const parent = parentId
        ? await (branch ? this.find(project, parentId) : this.finished(project, parentId))
        : undefined;
      const { input, ...prepared } = await prepareRun(this.parts, project, asked, { parent, local, branch });
      const now = Date.now();
      const run: InteractionRecord = {
        ...prepared,
        project,
        id,
        createdAt: now,
        updatedAt: now,
        parentId,
        parentSeq: branch?.seq,
        status: "in_progress",
        origin: local?.folder ?? null,
        tokens: 0,
        owner,
      };
      await store.interactions.insert(run, input);
      return run;
    };
    if (!isForAnyReplica) return runner.start(id, storeFor);
    const run = await storeFor(NOBODY);
    // It is stored, so a sweep will offer it if this fails.
    await recovery.offer(run).catch(() => {});
    return run;
  }

  async find(project: string, id: string): Promise<InteractionRecord> {
    const { store, recovery } = this.parts;
    let run = await store.interactions.find(project, id);
    if (run && (await recovery.closeIfAbandoned(run))) run = await store.interactions.find(project, id);
    if (run) return run;
    throw new BerthError(
      "not_found",
      `There is no interaction "${id}". Check the id; it may have been deleted, have expired, or never been stored.`,
    );
  }

  latestFrom(project: string, folder: string): Promise<InteractionRecord | undefined> {
    return this.parts.store.interactions.latestFrom(project, folder);
  }

  /** Returns the interaction so far, with its request. */
  view(run: InteractionRecord): Promise<Interaction> {
    return interactionOf(this.parts.store.events, run, { withRequest: true });
  }

  /** Waits for the run's end. */
  async result(run: InteractionRecord): Promise<Interaction> {
    await this.parts.store.events.ended(run.id);
    const interaction = await interactionOf(this.parts.store.events, run, { withRequest: false });
    await this.eraseIfUnstored(run);
    return interaction;
  }

  /** Yields the frames after the one whose id is `after`. */
  async *stream(run: InteractionRecord, signal: AbortSignal, after = 0): AsyncGenerator<StreamEvent> {
    try {
      for await (const event of streamOf(this.parts.store.events, run, signal)) {
        if (Number(event.event_id) > after) yield event;
      }
    } finally {
      await this.eraseIfUnstored(run);
    }
  }

  /** Yields the run's own events, as they come. */
  follow(run: InteractionRecord, signal?: AbortSignal, afterSeq = 0): AsyncIterable<LoggedEvent> {
    return this.parts.store.events.follow(run.id, signal, afterSeq);
  }

  /** Returns the run's own events so far. */
  async events(run: InteractionRecord, afterSeq: number): Promise<LoggedEvent[]> {
    const events: LoggedEvent[] = [];
    for await (const event of this.parts.store.events.read(run.id, afterSeq)) events.push(event);
    return events;
  }

  /** Cancelling a run that has ended does nothing. */
  async cancel(project: string, id: string): Promise<Interaction> {
    await this.find(project, id);
    await this.parts.runner.send(id, { type: "cancel", reason: "A client cancelled the run." });
    const run = await this.find(project, id);
    await this.parts.store.events.ended(id, AbortSignal.timeout(CANCEL_WAIT_MS));
    return this.view(run);
  }

  /** Ties a run to whoever waits for it, so that it spends nothing once they have gone. */
  cancelOnAbort(run: InteractionRecord, signal: AbortSignal, reason: string): void {
    whenAborted(signal, () => this.parts.runner.stop(run.id, cancelled(reason)));
  }

  /** Ties a run to an HTTP client. One that sent function results may send them again, even to another process. */
  cancelOnHangUp(run: InteractionRecord, signal: AbortSignal): void {
    const { id, parentId, request } = run;
    if (parentId && request.answer_digest) {
      whenAborted(signal, async () => {
        await sleep(RETRY_GRACE_MS, undefined, { ref: false });
        const clients = await this.parts.store.interactions.countClient(parentId, -1);
        if (clients === 0) await this.parts.runner.send(id, { type: "cancel", reason: HUNG_UP });
      });
    } else this.cancelOnAbort(run, signal, HUNG_UP);
  }

  async delete(project: string, id: string): Promise<void> {
    await this.parts.history.erase((await this.finished(project, id)).id);
  }

  private async eraseIfUnstored(run: InteractionRecord): Promise<void> {
    if (run.request.store !== false) return;
    await this.parts.runner.stop(run.id, cancelled(HUNG_UP));
    await this.parts.store.interactions.delete(run.id);
  }

  private async finished(project: string, id: string): Promise<InteractionRecord> {
    const run = await this.find(project, id);
    if (run.status !== "in_progress") return run;
    throw new BerthError("failed_precondition", `Interaction "${id}" is still running. Wait for it, or cancel it.`);
  }
}

function whenAborted(signal: AbortSignal, action: () => Promise<void>): void {
  addAbortListener(signal, () => void action().catch(() => {}));
}
