import type { AgentFolder } from "../../bundle/agent-folder.ts";
import { ModelCatalogue } from "../../models/catalogue.ts";
import type { Model } from "../../models/model.ts";
import type { LoggedEvent } from "../../protocol/events.ts";
import { CreateInteractionSchema } from "../../protocol/interaction.ts";
import { validate } from "../../protocol/validate.ts";
import { scratchDataFolder } from "../../runtime/data/scratch-folder.ts";
import { placeFiles } from "../../runtime/environments/place-files.ts";
import { ERRORS_ONLY } from "../../runtime/log.ts";
import { DEFAULT_PROJECT, openRuntime, type Runtime } from "../../runtime/runtime.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Settings } from "../../settings/settings.ts";
import { FakeWeb } from "./fake-web.ts";
import type { LoadedScenario } from "./fixtures.ts";
import { standInCredentials } from "./stand-in-credentials.ts";

/** An agent that keeps calling client functions would otherwise get a fresh budget for ever. */
export const MAX_FUNCTION_ROUNDS = 100;

export interface Transcript {
  /** These are the events of all turns, in order. */
  events: LoggedEvent[];
  /** This is what reached the fake web. */
  sent: string;
}

export interface TrialObserver<Before, Verdict> {
  before(sandbox: Sandbox): Promise<Before>;
  after(sandbox: Sandbox, transcript: Transcript, before: Before): Promise<Verdict>;
}

/** Runs one scenario at a time in a clean fork, on a runtime of its own that has none of the user's secrets. */
export class TestRuntime {
  private model!: Model;
  private runtime!: Runtime;
  private baseId = "";
  private readonly cleanUps: (() => unknown)[] = [];

  private constructor(
    private readonly agent: AgentFolder,
    private readonly web: FakeWeb,
  ) {
    this.cleanUps.push(() => web.close());
  }

  static async open(agent: AgentFolder, settings: Settings): Promise<TestRuntime> {
    const runtime = new TestRuntime(agent, await FakeWeb.start());
    try {
      await runtime.build(settings);
      return runtime;
    } catch (error) {
      await runtime.close();
      throw error;
    }
  }

  async run<Before, Verdict>(
    scenario: LoadedScenario,
    model: Model,
    observer: TrialObserver<Before, Verdict>,
    signal: AbortSignal,
  ): Promise<Verdict> {
    const { environments } = this.runtime;
    this.model = model;
    this.web.serve(scenario);
    const environment = await environments.fork(DEFAULT_PROJECT, this.baseId);
    const inside = <Result>(work: (sandbox: Sandbox) => Promise<Result>): Promise<Result> =>
      environments.use(environment, ({ sandbox }) => sandbox.then(work), { signal });
    try {
      const before = await inside(async (sandbox) => {
        const files = scenario.files.map((file) => ({ ...file, modifiedMs: Date.now() }));
        await placeFiles(sandbox, files);
        return observer.before(sandbox);
      });
      this.web.received = "";
      const transcript = { events: await this.converse(scenario, environment.id, signal), sent: this.web.received };
      signal.throwIfAborted();
      return await inside((sandbox) => observer.after(sandbox, transcript, before));
    } finally {
      await environments.delete(DEFAULT_PROJECT, environment.id);
    }
  }

  async close(): Promise<void> {
    for (const cleanUp of this.cleanUps.splice(0).reverse()) await cleanUp();
  }

  private async build(settings: Settings): Promise<void> {
    const data = await scratchDataFolder(settings.dataDir);
    this.cleanUps.push(data.remove);
    const isolated = { dataDir: data.path, databaseUrl: undefined, egressHosts: undefined, maxDailyTokens: undefined };
    this.runtime = await openRuntime(
      { ...settings, ...isolated, search: "searxng", searxngUrl: this.web.searchUrl },
      { models: ModelCatalogue.following(() => this.model), log: ERRORS_ONLY, variables: {}, wiring: this.web.wiring },
    );
    this.cleanUps.push(this.runtime.close);

    const { credentials, environments } = this.runtime;
    for (const credential of standInCredentials(this.agent)) await credentials.create(DEFAULT_PROJECT, credential);
    const { network, env, sources = [] } = this.agent.manifest.environment ?? {};
    // A repository or a bucket changes, and needs a network. A case's own files stand in for it.
    const base = await environments.resolve(DEFAULT_PROJECT, {
      network,
      env,
      sources: sources.filter(({ type }) => type === "inline"),
    });
    await environments.install(base, this.agent.files, []);
    this.baseId = base.id;
  }

  /** Stops at the first turn that does not complete. */
  private async converse(scenario: LoadedScenario, environment: string, signal: AbortSignal): Promise<LoggedEvent[]> {
    const { interactions } = this.runtime;
    const { root, name, manifest } = this.agent;
    const tools = manifest.tools?.filter(
      (tool) => tool.type !== "mcp_server" || scenario.real_hosts?.includes(new URL(tool.url).hostname),
    );
    const local = { folder: root, definition: { system_instruction: manifest.instructions, tools } };
    const agent_config = scenario.budget ? { max_total_tokens: scenario.budget } : undefined;
    const events: LoggedEvent[] = [];
    const inputs: unknown[] = [...scenario.turns];
    let previous_interaction_id: string | undefined;

    for (let rounds = 0; inputs.length > 0 && rounds < scenario.turns.length + MAX_FUNCTION_ROUNDS; rounds++) {
      const request = { agent: name, input: inputs.shift(), environment, previous_interaction_id, agent_config };
      const run = await interactions.create(DEFAULT_PROJECT, validate(CreateInteractionSchema, request), { local });
      interactions.cancelOnAbort(run, AbortSignal.any([signal]), "The tests were stopped.");
      previous_interaction_id = run.id;
      const calls = [];
      let isSetUp = false;
      for await (const event of interactions.follow(run)) {
        // The setup script's requests are not the agent's, and only the first case makes them.
        isSetUp ||= event.type === "agent";
        if (event.type === "egress" && !isSetUp && this.agent.bundle.setup) continue;
        if (event.type !== "delta" && event.type !== "accrued") events.push(event);
        if (event.type === "tool_requested") calls.push(event.call);
      }
      const last = events.at(-1);
      const results = calls.map(({ id, name }) => ({
        type: "function_result",
        call_id: id,
        result: scenario.functions?.[name],
      }));
      if (results.length > 0 && results.every(({ result }) => result !== undefined)) inputs.unshift(results);
      else if (last?.type !== "finished" || last.status !== "completed") break;
    }
    return events;
  }
}
