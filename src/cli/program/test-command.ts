import { InvalidArgumentError, Option } from "commander";
import { type BerthCommand, FLAGS, wholeNumber } from "./declare.ts";

export function declareTestCommand(program: BerthCommand): void {
  const settings = FLAGS.run.filter(
    (name) => !/^(record|replay|project|search|searxngUrl|egressHosts|maxDailyTokens)$/.test(name),
  );
  program
    .command("test")
    .description("run the cases in an agent's tests/ folder, and hold its invariants against generated inputs")
    .argument("[folder]", "the agent's folder", ".")
    .option("--only <text>", "only the cases with this in their name")
    .addOption(new Option("--record", "store the model's turns in tests/recordings/").conflicts("replay"))
    .option("--replay", "take the model's turns from there; needs no key")
    .addOption(new Option("--runs <count>", "run each case this often").argParser(wholeNumber).conflicts("replay"))
    .option("--threshold <rate>", "the share of a case's runs that must pass, such as 0.8 (default: 1)", rate)
    .option("--seed <number>", "for generated inputs; by default a new one", fromZero)
    .option("--shrink-runs <count>", "runs that shrinking one failure may take (default: 60)", fromZero)
    .option("--save", "keep each shrunk failure as a case")
    .option("--against <ref>", "run the cases of a git ref, folder or oci:// version on both, and compare")
    .option("--judge <model>", "the model that judges rubrics and writes inputs; by default the agent's")
    .option("--max-tokens <count>", "cap for the whole test run (default: 2000000)", wholeNumber)
    .option("-j, --jobs <count>", "runs at once (default: 4)", wholeNumber)
    .option("--json", "print the report, with traces, as JSON")
    .option("--junit <file>", "write JUnit XML")
    .option("--markdown <file>", "write a summary for a pull request")
    .addHelpText("after", "\nExit codes: 0 passed, 1 failed, 2 could not run or stale, 130 cancelled.")
    .settings(settings)
    .runs(() => import("../commands/test.ts"), "test");
}

function rate(text: string): number {
  const value = text.endsWith("%") ? Number(text.slice(0, -1)) / 100 : Number(text);
  if (value > 0 && value <= 1) return value;
  throw new InvalidArgumentError("Give a share above 0 and up to 1, such as 0.8 or 80%.");
}

function fromZero(text: string): number {
  return text === "0" ? 0 : wholeNumber(text);
}
