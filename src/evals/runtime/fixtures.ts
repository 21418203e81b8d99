import { readFile, realpath, stat } from "node:fs/promises";
import { basename, join, posix } from "node:path";
import { collectFixture } from "../../bundle/inputs.ts";
import { isWithin } from "../../bundle/local-file.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Page, Scenario } from "../format/case.ts";

/** Fixtures are held in memory. */
export const MAX_FIXTURE_MIB = 256;

export interface StartingFile {
  path: string;
  content: Buffer;
  mode: number;
}

export interface FakePage {
  method?: string;
  url: URL;
  status: number;
  headers: Record<string, string>;
  body: Buffer;
}

export type LoadedScenario = Omit<Scenario, "files" | "web"> & { files: StartingFile[]; pages: FakePage[] };

/** In a test, a relative path starts at /workspace. */
export function sandboxPath(path: string): string {
  return posix.resolve("/workspace", path);
}

export async function readFixtures(
  { files = {}, web = {}, ...rest }: Scenario,
  folder: string,
): Promise<LoadedScenario> {
  const starting = Object.entries(files).map(([path, given]) => filesAt(sandboxPath(path), given, folder));
  const pages = Object.entries(web).map(([address, page]) => pageAt(address, page, folder));
  return { ...rest, files: (await Promise.all(starting)).flat(), pages: await Promise.all(pages) };
}

async function filesAt(path: string, given: string | { from: string }, folder: string): Promise<StartingFile[]> {
  if (typeof given === "string")
    return [{ path, content: Buffer.from(given), mode: given.startsWith("#!") ? 0o755 : 0o644 }];
  const source = await fixturePath(given.from, folder);
  const found = collectFixture(source);
  checkSize(given.from, found);
  const files: StartingFile[] = [];
  // They are read one at a time, since a folder may hold more files than a process can have open.
  for (const file of found) {
    const below = file.path.slice(`/workspace/${basename(source)}`.length);
    files.push({ path: path + below, content: await readFile(file.source), mode: file.mode });
  }
  return files;
}

async function pageAt(
  address: string,
  { status = 200, headers, body = "", json, from }: Page,
  folder: string,
): Promise<FakePage> {
  const [url = "", method] = address.split(" ").reverse();
  const content = from ? await pageBody(from, folder) : Buffer.from(json === undefined ? body : JSON.stringify(json));
  const given = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  return {
    method,
    url: new URL(url),
    status,
    headers: { "content-type": typeOf(content), ...Object.fromEntries(given) },
    body: content,
  };
}

async function pageBody(from: string, folder: string): Promise<Buffer> {
  const path = await fixturePath(from, folder);
  checkSize(from, [await stat(path)]);
  return readFile(path);
}

function checkSize(from: string, files: { size: number }[]): void {
  if (files.reduce((sum, { size }) => sum + size, 0) <= MAX_FIXTURE_MIB * 2 ** 20) return;
  const message = `The fixture "${from}" is over ${MAX_FIXTURE_MIB} MiB. Use a sample, or make the data in "setup".`;
  throw new BerthError("payload_too_large", message);
}

function typeOf(content: Buffer): string {
  const first = content.subarray(0, 100).toString().trimStart()[0];
  if (first === "{" || first === "[") return "application/json";
  return `text/${first === "<" ? "html" : "plain"}; charset=utf-8`;
}

/** Tests come with pull requests, so they may not read the machine that runs them. */
async function fixturePath(from: string, folder: string): Promise<string> {
  const path = await realpath(join(folder, from)).catch(() => undefined);
  if (path && isWithin(await realpath(folder), path)) return path;
  throw new BerthError(
    "invalid_request",
    `The fixture "${from}" is not in ${folder}. Put it there, such as in fixtures/.`,
  );
}
