import { mkdir, readFile, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import * as z from "zod";
import type { AgentFolder } from "../bundle/agent-folder.ts";
import { countsAsScript } from "../bundle/changes.ts";
import { isParsedFile } from "../bundle/parse-bundle.ts";
import { TurnSchema } from "../models/scripted.ts";
import { BerthError, hasCode, messageOf } from "../protocol/errors.ts";
import { sha256 } from "../protocol/sha256.ts";
import { decodeBytes } from "../protocol/text-file.ts";
import { describeIssues } from "../protocol/validate.ts";
import { WorldSchema } from "./format/case.ts";
import type { LoadedScenario } from "./runtime/fixtures.ts";

const RecordedTrialSchema = z.object({
  /** This is a hash of all that the model was given. */
  key: z.string(),
  model: z.string(),
  turns: z.array(TurnSchema),
  /** These are the places of the tool calls that ended in an error. */
  failed_calls: z.array(z.int()).optional(),
  /** The judge's replies are keyed by a hash of the question. */
  judged: z.record(z.string(), z.object({ judge: z.string(), reply: z.string() })).optional(),
  /** A generated input is stored, so that a replay needs no generator. */
  input: z.object({ source: z.string(), added: WorldSchema.extend({ turns: z.array(z.string()) }) }).optional(),
});
export type RecordedTrial = z.infer<typeof RecordedTrialSchema>;

const FileSchema = z.object({
  version: z.literal(1, "this Berth reads recordings of version 1"),
  /** Generated inputs have a seed, and a hash of the settings that made them. */
  generated: z.object({ seed: z.int(), key: z.string() }).optional(),
  takes: z.array(RecordedTrialSchema).min(1),
});
export type RecordingFile = Omit<z.infer<typeof FileSchema>, "version">;

/** Hashes what an agent gives its model. Scripts and hooks are left out: a replay exists to test changes to those. */
export async function agentKey({ bundle, manifest, files }: AgentFolder): Promise<string> {
  const skills = bundle.skills.map(({ name, description, body }) => [name, description, body]);
  const tools = manifest.tools?.map((tool) => (tool.type === "mcp_server" ? tool.name : tool));
  const inline = manifest.environment?.sources?.filter(({ type }) => type === "inline");
  const told = [manifest.instructions, bundle.instructions].join("\n");
  const documents: string[] = [];
  for (const { path, source } of files) {
    // Elsewhere in the folder lie changelogs and reports too, so a file there counts only if the instructions name it.
    const isGiven = /^\/(\.agents\/skills|workspace)\//i.test(path) || told.includes(basename(path));
    if (isGiven && !isParsedFile(path) && !countsAsScript(path))
      documents.push(`${path} ${hash(await readFile(source))}`);
  }
  return sha256(JSON.stringify([told, skills, tools, inline, documents.sort()]));
}

/** Expectations are left out, so that they can change without a model. */
export function recordingKey(
  agentKey: string,
  { files, pages, setup = [], turns, search, functions }: LoadedScenario,
): string {
  const world = [
    files.map(({ path, content }) => `${path} ${hash(content)}`).sort(),
    pages.map(({ method, url, status, body }) => `${method} ${url} ${status} ${hash(body)}`).sort(),
  ];
  return sha256(JSON.stringify([agentKey, turns, world, setup, search, functions])).slice(0, 32);
}

/** Git may change a file's line endings from one checkout to the next. */
function hash(content: Buffer): string {
  return sha256(content.toString("latin1").replaceAll("\r\n", "\n"));
}

/** Keeps one file for each case, in tests/recordings/. */
export class Recordings {
  constructor(private readonly testsFolder: string) {}

  async read(name: string): Promise<RecordingFile | undefined> {
    const path = this.pathOf(name);
    try {
      return FileSchema.parse(JSON.parse(decodeBytes(await readFile(path))));
    } catch (cause) {
      if (hasCode(cause, "ENOENT")) return undefined;
      const problem = cause instanceof z.ZodError ? describeIssues(cause.issues) : `${messageOf(cause)}.`;
      throw new BerthError("invalid_request", `Cannot read ${path}: ${problem} Make it again with --record.`);
    }
  }

  async write(name: string, file: RecordingFile): Promise<void> {
    const path = this.pathOf(name);
    await mkdir(dirname(path), { recursive: true });
    await writeFile(`${path}.tmp`, `${JSON.stringify({ version: 1, ...file }, null, 2)}\n`);
    await rename(`${path}.tmp`, path);
  }

  private pathOf(name: string): string {
    return join(this.testsFolder, "recordings", `${fileName(name)}.json`);
  }
}

/** Two names never share a file. */
export function fileName(name: string): string {
  if (/^[a-z0-9_][a-z0-9_.-]{0,79}$/.test(name)) return name;
  const slug = name
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 60);
  return `${slug || "case"}-${sha256(name).slice(0, 6)}`;
}
