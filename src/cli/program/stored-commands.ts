import type { Command } from "commander";
import { declareCheckpointCommands } from "./checkpoint-commands.ts";
import { settingsFrom, wholeNumber } from "./declare.ts";
import { grantOption } from "./grant-commands.ts";
import { managing } from "./managing.ts";

export function declareDeployCommands(program: Command): void {
  managing(
    program
      .command("deploy")
      .description("save an agent's folder, or its next version, so that the API can run it")
      .argument("[folder]", "the agent's folder", ".")
      .option("--id <id>", "by default the id in agent.yaml, or the agent's name")
      .option("--base-agent <id>", "decides what steps call the file tools", "berth")
      .option("--agent-model <model>", "the model that the agent always runs with")
      .option("--budget <tokens>", "the token budget of each run")
      .addOption(grantOption())
      .option("--json", "print the saved version as JSON"),
    async (api, folder, options) =>
      (await import("../commands/deploy.ts")).deploy(api, folder, options, settingsFrom({ dataDir: options.dataDir })),
  );
  managing(
    program
      .command("rollback")
      .description("return a deployed agent to an earlier version")
      .argument("<id>", "the agent")
      .argument("[version]", "a number from `berth agents versions`; by default the one before this", wholeNumber),
    async (api, id, version) => (await import("../commands/agents.ts")).rollBack(api, id, version),
  );
}

export function declareSavedAgentCommands(program: Command): void {
  const agents = program.command("agents").description("list, read and delete saved agents");
  const load = (): Promise<typeof import("../commands/agents.ts")> => import("../commands/agents.ts");
  managing(
    agents.command("list").description("list saved agents").option("--json", "print JSON"),
    async (api, options) => (await load()).listAgents(api, options),
  );
  managing(agents.command("get <id>").description("print an agent as JSON"), async (api, id) =>
    (await load()).getAgent(api, id),
  );
  managing(
    agents.command("versions <id>").description("list an agent's versions").option("--json", "print JSON"),
    async (api, id, options) => (await load()).listVersions(api, id, options),
  );
  managing(agents.command("rm <id>").description("delete an agent and its versions"), async (api, id) =>
    (await load()).removeAgent(api, id),
  );
}

export function declareRunCommands(program: Command): void {
  const runs = program.command("runs").description("list, read, undo, branch, cancel and delete runs");
  const load = (): Promise<typeof import("../commands/runs.ts")> => import("../commands/runs.ts");
  managing(
    runs
      .command("list")
      .description("list runs, newest first")
      .option("--agent <id>", "only this agent's")
      .option("--status <status>", "only those with this status")
      .option("--search <text>", "only those whose task has this near its start")
      .option("--limit <count>", "how many", wholeNumber, 20)
      .option("--json", "print JSON"),
    async (api, options) => (await load()).listRuns(api, options),
  );
  managing(
    runs
      .command("show <id>")
      .alias("get")
      .description("show what a run did")
      .option("-f, --follow", "go on until it ends")
      .option("--json", "print the interaction as JSON"),
    async (api, id, options) => (await load()).showRun(api, id, options),
  );
  declareCheckpointCommands(runs);
  managing(runs.command("cancel <id>").description("stop a run and its processes"), async (api, id) =>
    (await load()).cancelRun(api, id),
  );
  managing(runs.command("rm <id>").description("delete a run"), async (api, id) => (await load()).removeRun(api, id));
}
