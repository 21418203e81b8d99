import { join } from "node:path";
import type { Inputs } from "../bundle/inputs.ts";
import type { ExportResult } from "./export-files.ts";
import { CONFLICTS } from "./export-files-folder.ts";
import { type LeftOut, type Reason, showLeftOut, summarise } from "./left-out.ts";
import { commandHere, shellWord } from "./process.ts";
import { warn } from "./progress.ts";
import { paint, plain, tell } from "./terminal.ts";

const LINES_SHOWN = 50;

/** Says what stays on this machine. `howToSend` is the way to give one of those files by name. */
export function showInputs({ leftOut, warnings }: Inputs, howToSend: string): LeftOut[] {
  const summary = summarise(leftOut);
  for (const warning of warnings) warn(warning);
  showLeftOut(summary);
  if (hasAny(summary, ["credential", "ignored"])) tell(`To send one of them, name it: ${plain(howToSend)}`);
  return summary;
}

/** Says what came back into `folder` from the folder `from` of an environment, and how to get the rest. */
export function showExport(
  { written, kept, left_out }: ExportResult,
  folder: string,
  environment: string,
  from?: string,
): void {
  showCopied(
    "saved",
    written.map((path) => join(folder, path)),
  );
  showLeftOut(left_out, join("/", from ?? "", "/"));
  const [pull, shell] = ["pull", "shell"].map((verb) => commandHere("envs", verb, environment));
  if (hasAny(left_out, ["package", "cache"])) tell(`To get a package or cache: ${pull} PATH --out DIR`);
  if (hasAny(left_out, ["git", "link"])) tell(`To get a .git or a link: ${shell} -- tar -c PATH > FILE.tar`);

  showSome(kept, ({ path, reason }) => warn(`${join(folder, path)} was not saved: ${reason}`));
  if (kept.some(({ reason }) => Object.values(CONFLICTS).includes(reason))) {
    tell(
      "Berth replaces only the unedited files that it saved from this same environment. To replace others, such as those of an earlier run, add --overwrite.",
    );
  }
  const again = from ? `${pull} ${plain(shellWord(from))}` : pull;
  if (kept.length > 0) tell(`The environment still has them: ${again} --out NEW_FOLDER`);
  if (written.length + kept.length + left_out.length === 0) warn("There were no new or changed files to save.");
}

export function showCopied(verb: string, paths: string[]): void {
  showSome(paths, (path) => tell(`${paint("green", verb)} ${plain(path)}`));
}

function showSome<Item>(items: Item[], show: (item: Item) => void): void {
  for (const item of items.slice(0, LINES_SHOWN)) show(item);
  if (items.length > LINES_SHOWN) tell(`… and ${(items.length - LINES_SHOWN).toLocaleString("en")} more`);
}

function hasAny(leftOut: LeftOut[], reasons: Reason[]): boolean {
  return leftOut.some(({ reason }) => reasons.includes(reason));
}
