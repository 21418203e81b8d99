import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isMap } from "yaml";
import * as z from "zod";
import { BerthError } from "../protocol/errors.ts";
import { parseLooseYaml } from "./loose-yaml.ts";
import { SKILL_NAME } from "./requires.ts";
import { compareText, decodeText, NOT_UTF8, quoted } from "./text.ts";

export const LOCK_NAME = "agents.lock";
const FORMAT = "1";
export const MAX_BYTES = 4 * 2 ** 20;
const MERGE_MARKER = /^(<{7}|={7}|>{7}|\|{7})( |$)/m;

const EntrySchema = z.strictObject({
  source: z.string().min(1),
  version: z.string().optional(),
  /** The tags, branches and other commits that this content was asked for by. */
  refs: z.array(z.string()).optional(),
  /** A local path has none. */
  pin: z
    .string()
    .regex(/^([0-9a-f]{40}|(sha256:)?[0-9a-f]{64})$/, "expected a whole commit id or digest")
    .optional(),
  hash: z.string().regex(/^sha256:[0-9a-f]{64}$/, "expected sha256: and 64 hex digits"),
});

export type LockedSkill = z.infer<typeof EntrySchema> & { name: string };

/** The lock's text, if the agent in `folder` has one. */
export function readLockText(folder: string): string | undefined {
  const path = join(folder, LOCK_NAME);
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) return undefined;
  if (!stats.isFile() || stats.size > MAX_BYTES)
    throw damaged(`It is not a file of at most ${MAX_BYTES / 2 ** 20} MiB.`);
  const text = decodeText(readFileSync(path));
  if (text === undefined) throw damaged(NOT_UTF8);
  return text;
}

export function parseLock(text: string | undefined): LockedSkill[] {
  const entries = parseEntries(text);
  const names = new Set<string>();
  const twice = entries.find(({ name }) => names.size === names.add(name).size);
  if (!twice) return entries;
  const message = `${LOCK_NAME} lists ${twice.name} twice, as a merge may leave it. Run \`berth install --fix-lock\`.`;
  throw new BerthError("failed_precondition", message);
}

function parseEntries(text: string | undefined): LockedSkill[] {
  if (text === undefined) return [];
  const marker = MERGE_MARKER.exec(text);
  if (marker) {
    throw new BerthError(
      "failed_precondition",
      `${LOCK_NAME} has a merge conflict at line ${text.slice(0, marker.index).split("\n").length}. ` +
        "Settle any conflict in AGENTS.md, then run `berth install --fix-lock`, which keeps what each side locked.",
    );
  }
  const { document, problems } = parseLooseYaml(text, { schema: "failsafe", textKeys: [], recoverAll: false });
  if (!document) throw damaged(`Line ${problems.at(-1)?.line}: ${problems.at(-1)?.message}`);
  const format = document.get("lock_version");
  if (Number(format) > Number(FORMAT)) {
    throw new BerthError("failed_precondition", `${LOCK_NAME} was written by a newer Berth. Upgrade Berth to use it.`);
  }
  const skills = document.get("skills");
  if (format !== FORMAT || !(isMap(skills) || skills === "")) throw damaged("It must have lock_version and skills.");
  return (isMap(skills) ? skills.items : []).map(({ key, value }) => {
    const name = String(key);
    if (!SKILL_NAME.test(name)) throw damaged(`${quoted(name)} is not a skill's name.`);
    const { data, error } = EntrySchema.safeParse(isMap(value) ? value.toJSON() : undefined);
    if (data) return { name, ...data };
    throw damaged(`${["skills", name, ...(error.issues[0]?.path ?? [])].join(".")}: ${error.issues[0]?.message}.`);
  });
}

/** The entries of both sides of a merge, ours first. */
export function parseConflictedLock(text: string | undefined): LockedSkill[] {
  if (text === undefined || !MERGE_MARKER.test(text)) return parseEntries(text);
  const sides = { "<": [] as string[], "=": [] as string[] };
  let part = ">";
  for (const line of text.split("\n")) {
    if (MERGE_MARKER.test(line)) part = line.charAt(0);
    else for (const [side, lines] of Object.entries(sides)) if (part === ">" || part === side) lines.push(line);
  }
  return Object.values(sides).flatMap((lines) => parseEntries(lines.join("\n")));
}

/** Written by hand, so that no release of a YAML library can change a byte. Empty lines keep git's merges apart. */
export function formatLock(skills: LockedSkill[]): string {
  const entries = skills
    .toSorted((a, b) => compareText(a.name, b.name))
    .map(({ name, source, version, refs = [], pin, hash }) => {
      const list = refs.toSorted(compareText).map((ref) => JSON.stringify(ref));
      const lines = [
        `  ${name}:`,
        `    source: ${JSON.stringify(source)}`,
        version && `    version: ${JSON.stringify(version)}`,
        list.length > 0 && `    refs: [${list.join(", ")}]`,
        pin && `    pin: ${pin}`,
        `    hash: ${hash}`,
      ];
      return `\n${lines.filter(Boolean).join("\n")}\n`;
    });
  return `# Written by berth. Commit this file, and do not edit it.\nlock_version: ${FORMAT}\n\nskills:\n${entries.join("")}`;
}

function damaged(cause: string): BerthError {
  const fix = "Restore it from git, or delete it and run `berth install` to choose versions anew.";
  return new BerthError("failed_precondition", `${LOCK_NAME} cannot be read. ${cause} ${fix}`);
}
