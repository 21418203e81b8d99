import { type BerthCommand, collect, FLAGS } from "./declare.ts";
import { grantOption } from "./grant-commands.ts";

const ALLOW = "allow this host, besides those of agent.yaml or a repository's registries; may be repeated";

export function declareAgentCommands(program: BerthCommand): void {
  program.commandsGroup("Work on an agent:");

  program
    .command("init")
    .description("scaffold an agent that can be tried without a key")
    .argument("[folder]", "where to put it", ".")
    .runs(() => import("../commands/init.ts"), "init");

  program
    .command("run")
    .description("run an agent on a task")
    .usage('[folder] "task" [options]')
    .argument("[folder]", "the agent's folder, by default the current one; or oci://HOST/NAME:VERSION")
    .argument("[task]", "what to do; - reads it from standard input")
    .option("--file <path>", "copy a file or folder into /workspace; may be repeated", collect)
    .option("--repo <place>", "work on a git repository: PATH or URL, with an optional #REF")
    .option("--patch <file>", "write what the agent changed in the repository, for git apply")
    .option("--apply", "merge it into your working tree")
    .option("--branch <name>", "make a local branch with the agent's commits")
    .option("--allow <host>", ALLOW, collect)
    .option("--out <dir>", "bring back the files that this run made or changed")
    .option("--overwrite", "let --out replace any file, not only this conversation's unedited output")
    .option("-c, --continue", "go on with this folder's last conversation and files")
    .option("--setup <script>", "run this shell script first, and keep its result for later runs")
    .addOption(grantOption())
    .option("--require <path>", "fail unless the run leaves this file in the sandbox; may be repeated", collect)
    .option("--json", "print the whole result as JSON")
    .addHelpText(
      "after",
      "\nExit codes: 0 done, 1 failed, 2 could not run, 3 paused, 4 done but a hook denied a call, 130 cancelled.",
    )
    .settings(FLAGS.run)
    .runs(() => import("../commands/run.ts"), "run");

  program
    .command("chat")
    .description("talk with an agent, in one sandbox")
    .argument("[folder]", "the agent's folder, or oci://HOST/NAME:VERSION", ".")
    .option("--file <path>", "copy a file or folder into /workspace; may be repeated", collect)
    .option("--allow <host>", ALLOW, collect)
    .option("-c, --continue", "go on with this folder's last conversation and files")
    .option("--setup <script>", "run this shell script first, and keep its result for later runs")
    .addOption(grantOption())
    .addHelpText("after", "\nCtrl-C cancels a turn; Ctrl-D or /exit leaves. From a pipe, each line is one message.")
    .settings(FLAGS.run)
    .runs(() => import("../commands/chat.ts"), "chat");

  program
    .command("lint")
    .description("check an agent's files")
    .argument("[folder]", "the agent's folder", ".")
    .option("--strict", "fail on warnings too")
    .option("--json", "print the findings as JSON")
    .runs(() => import("../commands/lint.ts"), "lint");

  program
    .command("diff")
    .description("compare two versions of an agent, with what a reviewer must see first")
    .argument("<from>", "a folder, a git ref, oci://HOST/NAME:VERSION, or deployed:ID[@VERSION]")
    .argument("[to]", "the same; by default the agent's folder")
    .option("--folder <path>", "the agent's folder, for git refs")
    .addOption(grantOption())
    .option("--check", "exit with 1 if something needs review")
    .option("--json", "print the changes as JSON")
    .settings(FLAGS.manage)
    .runs(() => import("../commands/diff.ts"), "diff");

  program
    .command("hooks")
    .description("try an agent's hooks")
    .command("test")
    .description("show which rules match a tool call, and their verdict")
    .usage("[folder] <tool> [arguments] [options]")
    .argument("<words...>", "the agent's folder, the tool, and its arguments as JSON or just the code, path or URL")
    .addOption(grantOption())
    .option("--json", "print the rules, payloads and verdicts as JSON")
    .addHelpText("after", '\nExample: berth hooks test . code_execution "rm -rf /"')
    .addHelpText("after", "Exit codes: 0 allowed, 1 denied, 2 could not run.")
    .settings(["dataDir", "hookErrors", "egressHosts"])
    .runs(() => import("../commands/hooks.ts"), "testHooks");
}
