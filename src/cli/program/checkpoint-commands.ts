import { InvalidArgumentError } from "commander";
import { type BerthCommand, FLAGS } from "./declare.ts";

export function declareCheckpointCommands(runs: BerthCommand): void {
  const load = () => import("../commands/runs-checkpoints.ts");
  runs
    .command("checkpoints <id>")
    .description("list the files that each step changed")
    .option("--json", "print JSON")
    .manages(load, "listCheckpoints");
  runs
    .command("diff <id>")
    .description("show what a run changed, as git would")
    .argument("[path]", "only this file or folder of the sandbox")
    .option("--from <step>", "by default 0, which is before the run", stepNumber)
    .option("--to <step>", "by default the last", stepNumber)
    .manages(load, "diffRun");
  runs
    .command("undo <id>")
    .description("put an environment's files back as they were before a run, or before an undo")
    .option("--step <step>", "as they were after this tool call instead", stepNumber, 0)
    .option("--json", "print JSON")
    .manages(load, "undoRun");
  runs
    .command("branch <id>")
    .description("go on from a step in a new environment, and leave the original as it is")
    .argument("[task]", "a new message; with none, the model simply goes on")
    .requiredOption("--step <step>", "the tool call to go on after, or 0", stepNumber)
    .option("--model <model>", "by default the original's")
    .option("--detach", "print the branch's id and leave it to the server")
    .option("--json", "print the interaction as JSON")
    .settings(FLAGS.manage)
    .runs(load, "branchRun");
}

function stepNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a step's number, such as 0 or 3.");
}
