import manifest from "../../../package.json" with { type: "json" };
import { declareAgentCommands } from "./agent-commands.ts";
import { BerthCommand } from "./declare.ts";
import { declareEnvCommands } from "./env-commands.ts";
import { declareGrantCommands } from "./grant-commands.ts";
import { declareHostCommands } from "./host-commands.ts";
import { declareKeyCommands } from "./key-commands.ts";
import { declarePackageCommands } from "./package-commands.ts";
import { declareRegistryCommands } from "./registry-commands.ts";
import { declareSecretCommands } from "./secret-commands.ts";
import { declareDeployCommands, declareRunCommands, declareSavedAgentCommands } from "./stored-commands.ts";
import { declareTestCommand } from "./test-command.ts";
import { declareTriggerCommands } from "./trigger-commands.ts";

export function createProgram(): BerthCommand {
  const program = new BerthCommand("berth")
    .description("Run agents that are folders of Markdown, in a Linux sandbox, with any model.")
    .version(manifest.version)
    .showHelpAfterError("Add --help to see the usage.")
    .exitOverride();
  declareAgentCommands(program);
  declarePackageCommands(program);
  declareGrantCommands(program);
  declareTestCommand(program);
  declareRegistryCommands(program);

  program.commandsGroup("Manage what is stored, here or on a server:");
  declareDeployCommands(program);
  declareSavedAgentCommands(program);
  declareRunCommands(program);
  declareEnvCommands(program);
  declareTriggerCommands(program);
  declareSecretCommands(program);

  declareHostCommands(program);
  declareKeyCommands(program);
  return program;
}
