import { declareCheckpointCommands } from "./checkpoint-commands.ts";
import { type BerthCommand, wholeNumber } from "./declare.ts";
import { grantOption } from "./grant-commands.ts";

export function declareDeployCommands(program: BerthCommand): void {
  program
    .command("deploy")
    .description("save an agent's folder, or its next version, so that the API can run it")
    .argument("[folder]", "the agent's folder", ".")
    .option("--id <id>", "by default the id in agent.yaml, or the agent's name")
    .option("--base-agent <id>", "decides what steps call the file tools", "berth")
    .option("--agent-model <model>", "the model that the agent always runs with")
    .option("--budget <tokens>", "the token budget of each run")
    .addOption(grantOption())
    .option("--json", "print the saved version as JSON")
    .manages(() => import("../commands/deploy.ts"), "deploy");
  program
    .command("rollback")
    .description("return a deployed agent to an earlier version")
    .argument("<id>", "the agent")
    .argument("[version]", "a number from `berth agents versions`; by default the one before this", wholeNumber)
    .manages(() => import("../commands/agents.ts"), "rollBack");
}

export function declareSavedAgentCommands(program: BerthCommand): void {
  const agents = program.command("agents").description("list, read and delete saved agents");
  const load = () => import("../commands/agents.ts");
  agents.command("list").description("list saved agents").option("--json", "print JSON").manages(load, "listAgents");
  agents.command("get <id>").description("print an agent as JSON").manages(load, "getAgent");
  agents
    .command("versions <id>")
    .description("list an agent's versions")
    .option("--json", "print JSON")
    .manages(load, "listVersions");
  agents.command("rm <id>").description("delete an agent and its versions").manages(load, "removeAgent");
}

export function declareRunCommands(program: BerthCommand): void {
  const runs = program.command("runs").description("list, read, undo, branch, cancel and delete runs");
  const load = () => import("../commands/runs.ts");
  runs
    .command("list")
    .description("list runs, newest first")
    .option("--agent <id>", "only this agent's")
    .option("--status <status>", "only those with this status")
    .option("--search <text>", "only those whose task has this near its start")
    .option("--limit <count>", "how many", wholeNumber, 20)
    .option("--json", "print JSON")
    .manages(load, "listRuns");
  runs
    .command("show <id>")
    .alias("get")
    .description("show what a run did")
    .option("-f, --follow", "go on until it ends")
    .option("--json", "print the interaction as JSON")
    .manages(load, "showRun");
  declareCheckpointCommands(runs);
  runs.command("cancel <id>").description("stop a run and its processes").manages(load, "cancelRun");
  runs.command("rm <id>").description("delete a run").manages(load, "removeRun");
}
