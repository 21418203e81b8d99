import { existsSync } from "node:fs";
import { posix } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Pinned } from "../../disks/disks.ts";
import { textOf } from "../../protocol/conversation.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Interaction } from "../../protocol/interaction.ts";
import { decodeBytes } from "../../protocol/text-file.ts";
import type { Settings } from "../../settings/settings.ts";
import { showRunChanges } from "../change-report.ts";
import { showExport } from "../copy-report.ts";
import { EXIT, exitCodeOf } from "../exit-codes.ts";
import { checkExportFolder, type ExportResult, exportFiles } from "../export-files.ts";
import { ExportRecord } from "../export-files-record.ts";
import { FolderSession, type SessionOptions } from "../folder-session.ts";
import { shellWord, stopSignal } from "../process.ts";
import { progressPrinter } from "../progress.ts";
import { checkHandBack, type HandBackOptions, handBack } from "../repository/hand-back.ts";
import { HostTree } from "../repository/host-tree.ts";
import { paint, plain, printJson, tell } from "../terminal.ts";
import { continueCommand, showProblems, type TurnResult } from "../turn.ts";

interface RunOptions extends SessionOptions, HandBackOptions {
  repo?: string;
  out?: string;
  overwrite?: boolean;
  require?: string[];
  json?: boolean;
}

export async function run(
  first: string | undefined,
  second: string | undefined,
  options: RunOptions,
  settings: Settings,
): Promise<number> {
  const { folder: named, task } = await folderAndTask(first, second);
  const tree = options.repo === undefined ? undefined : new HostTree(options.repo, settings.dataDir);
  const folder = named ?? (tree ? undefined : ".");
  checkHandBack(tree, options);
  if (options.out) await checkExportFolder(options.out);
  const session = await FolderSession.open(folder, options, settings, tree);
  const { environments } = session.runtime;
  let before: Pinned | undefined;
  try {
    before = options.out ? await environments.disks.pin(session.environment.id) : undefined;
    const turn = await session.ask(task, stopSignal(), progressPrinter());
    const { interaction, denials, waiting } = turn;
    const answer = answerOf(interaction);
    if (!options.json && answer) console.log(plain(answer));

    const missing = await session.missingFiles(options.require ?? []);
    let files: ExportResult | undefined;
    if (options.out) {
      const { project, id } = session.environment;
      // The first checkpoint comes after the setup script, whose files are not the run's work.
      const [start] = (await session.runtime.checkpoints.timeline(project, interaction.id)).rows;
      const since = start && !start.dropped ? start.after : before?.snapshot;
      files = await exportFiles(await environments.download(project, id, since), options.out, {
        overwrite: options.overwrite ?? false,
        record: new ExportRecord(settings.dataDir, id),
        agent: folder ?? ".",
        required: {
          paths: options.require?.filter((path) => !missing.includes(path)) ?? [],
          fetch: async (path) => (await session.runtime.files.archive({ project, environment: id, path })).content,
        },
      });
      showExport(files, options.out, id);
    }
    for (const path of missing) {
      const hint = path.startsWith("/") ? "" : " A relative path starts at /.";
      tell(`${paint("red", "missing:")} the run left no file at ${plain(posix.resolve("/", path))}.${hint}`);
    }
    const changes = await session.runtime.checkpoints.summary(settings.project, interaction.id);
    const repository = tree && (await handBack(session, tree, { run: interaction, task }, options));
    if (changes && !tree) showRunChanges(interaction.id, changes);
    showEnding(turn, continueCommand("run", folder, options));
    if (options.json)
      printJson({
        ...interaction,
        output_text: answer,
        inputs_left_out: session.inputsLeftOut,
        changes,
        repository,
        files,
        denials,
        waiting: waiting.map(({ id, name, arguments: args }) => ({ id, name, arguments: args })),
        missing,
      });
    const lacksFiles = missing.length > 0 || Boolean(files?.kept.length || repository?.problems.length);
    return interaction.status === "completed" && lacksFiles ? EXIT.failed : exitCodeOf(turn);
  } finally {
    await before?.release();
    await session.close();
  }
}

async function folderAndTask(first?: string, second?: string): Promise<{ folder?: string; task: string }> {
  const [folder, task] = second === undefined ? [undefined, first] : [first, second];
  if (!task?.trim() || (second === undefined && (/^oci:\/\/\S+$/i.test(task) || existsSync(`${task}/.`)))) {
    throw new BerthError(
      "invalid_request",
      `Give the agent a task: berth run ${first?.trim() ? shellWord(first) : "FOLDER"} "what to do"`,
    );
  }
  return { folder, task: task === "-" ? decodeBytes(await buffer(process.stdin)) : task };
}

/** The text after the last tool call. */
function answerOf({ steps = [] }: Interaction): string {
  const lastTool = steps.findLastIndex(({ type }) => type !== "model_output" && type !== "thought");
  const content = steps.slice(lastTool + 1).flatMap((step) => (step.type === "model_output" ? step.content : []));
  return textOf(content).trim();
}

function showEnding(turn: TurnResult, goOn: string): void {
  const { status, usage, environment_id } = turn.interaction;
  showProblems(turn);
  if (status === "requires_action") tell(`Go on without their results: ${goOn} "what to do"`);
  if (status === "incomplete") tell(`Go on with: ${goOn} "continue"`);
  tell(paint("dim", `${status}, ${usage?.total_tokens.toLocaleString("en")} tokens, environment ${environment_id}`));
}
