import { readFile, realpath } from "node:fs/promises";
import { basename, join, posix } from "node:path";
import { isWithin } from "../../bundle/local-file.ts";
import { collectInputs } from "../../bundle/local-files.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Page, Scenario } from "../format/case.ts";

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

/** A scenario with its fixtures read. */
export type Staged = Omit<Scenario, "files" | "web"> & { files: StartingFile[]; pages: FakePage[] };

/** In a test, a relative path starts at /workspace. */
export function sandboxPath(path: string): string {
  return posix.resolve("/workspace", path);
}

export async function readFixtures({ files = {}, web = {}, ...rest }: Scenario, folder: string): Promise<Staged> {
  const starting = Object.entries(files).map(([path, given]) => filesAt(sandboxPath(path), given, folder));
  const pages = Object.entries(web).map(([address, page]) => pageAt(address, page, folder));
  return { ...rest, files: (await Promise.all(starting)).flat(), pages: await Promise.all(pages) };
}

async function filesAt(path: string, given: string | { from: string }, folder: string): Promise<StartingFile[]> {
  if (typeof given === "string")
    return [{ path, content: Buffer.from(given), mode: given.startsWith("#!") ? 0o755 : 0o644 }];
  const source = await fixturePath(given.from, folder);
  const found = await collectInputs([source]);
  return Promise.all(
    found.map(async (file) => ({
      path: path + file.path.slice(`/workspace/${basename(source)}`.length),
      content: await readFile(file.source),
      mode: file.mode,
    })),
  );
}

async function pageAt(
  address: string,
  { status = 200, headers, body = "", json, from }: Page,
  folder: string,
): Promise<FakePage> {
  const [url = "", method] = address.split(" ").reverse();
  const content = from
    ? await readFile(await fixturePath(from, folder))
    : Buffer.from(json === undefined ? body : JSON.stringify(json));
  const given = Object.entries(headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  return {
    method,
    url: new URL(url),
    status,
    headers: { "content-type": typeOf(content), ...Object.fromEntries(given) },
    body: content,
  };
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
