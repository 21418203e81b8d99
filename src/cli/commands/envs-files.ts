import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { basename, join, posix, resolve } from "node:path";
import { Readable } from "node:stream";
import { create, Header, Pax } from "tar";
import type { EnvironmentFile } from "../../protocol/environment-files.ts";
import { BerthError, messageOf } from "../../protocol/errors.ts";
import { type Api, path } from "../api.ts";
import { EXIT } from "../exit-codes.ts";
import { exportFiles } from "../export-files.ts";
import { type ListOptions, printList } from "../table.ts";
import { paint, plain, tell } from "../terminal.ts";

const BLOCK_BYTES = 512;
/** As when an agent's folder is mounted, these stay on this machine. */
const PRIVATE_NAME = /^\.(git|env(\..*)?)$/i;

function fileRoute(id: string, file: string): string {
  return path`/environments/${id}/files` + posix.join("/", file).split("/").map(encodeURIComponent).join("/");
}

export async function listFiles(
  api: Api,
  id: string,
  folder: string,
  options: ListOptions & { recursive?: boolean },
): Promise<undefined> {
  printList(
    await api.list<EnvironmentFile>(`${fileRoute(id, folder)}?recursive=${Boolean(options.recursive)}`, "files"),
    {
      BYTES: ({ size_bytes }) => size_bytes,
      MODIFIED: ({ modified }) => modified,
      PATH: (file) => `/${file.path}${file.type === "DIRECTORY" ? "/" : ""}`,
    },
    options,
    "The folder is empty.",
  );
}

export async function pull(
  api: Api,
  id: string,
  file: string | undefined,
  { out, overwrite = false }: { out: string; overwrite?: boolean },
): Promise<number> {
  const single = file ? await singleFile(api, id, file) : undefined;
  const response = await api.send(file ? `${fileRoute(id, file)}?alt=media` : path`/files/environment-${id}:download`);
  const content = response.body ?? Readable.from([]);
  const size = Number(response.headers.get("content-length") ?? single?.size_bytes);
  const archive = Readable.from(single ? asArchive(single.name, size, content) : content, { objectMode: false });
  const { written, kept } = await exportFiles(archive, out, { overwrite, everything: Boolean(file) });
  for (const name of written) tell(`${paint("green", "saved")} ${plain(join(out, name))}`);
  for (const { path, reason } of kept) tell(plain(`${join(out, path)} was not saved: ${reason}`));
  if (kept.length > 0) tell("Add --overwrite, or choose another --out.");
  if (written.length + kept.length === 0) tell("There were no files to copy.");
  return kept.length > 0 ? EXIT.failed : EXIT.done;
}

async function singleFile(api: Api, id: string, file: string): Promise<EnvironmentFile | undefined> {
  const [first] = await api.list<EnvironmentFile>(fileRoute(id, file), "files", 1);
  return first && `/${first.path}` === posix.resolve("/", file) ? first : undefined;
}

async function isFolder(api: Api, id: string, file: string): Promise<boolean> {
  if (file.endsWith("/")) return true;
  return Boolean(await api.find(`${fileRoute(id, file)}?page_size=1`)) && !(await singleFile(api, id, file));
}

/** So that one file gets the same care as many. */
async function* asArchive(name: string, size: number, content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const header = Buffer.alloc(BLOCK_BYTES);
  new Header({ path: "file", type: "File", size, mode: 0o644 }).encode(header);
  yield Buffer.concat([new Pax({ path: name }).encode(), header]);
  yield* content;
  yield Buffer.alloc(((BLOCK_BYTES - (size % BLOCK_BYTES)) % BLOCK_BYTES) + 2 * BLOCK_BYTES);
}

export async function push(
  api: Api,
  id: string,
  source: string,
  given: string | undefined,
  { overwrite = false }: { overwrite?: boolean },
): Promise<undefined> {
  const stats = await stat(source).catch((error: unknown) => {
    throw new BerthError("invalid_request", `Cannot read ${source}: ${messageOf(error)}.`);
  });
  const name = basename(resolve(source));
  const extract = stats.isDirectory();
  const goesInside = given === undefined || (!extract && (await isFolder(api, id, given)));
  const target = goesInside ? posix.join(given ?? "/workspace", name) : given;
  const filter = (member: string): boolean => {
    const isPrivate = PRIVATE_NAME.test(basename(member));
    if (isPrivate) tell(plain(`Left out ${join(source, member)}. To send it, push it by name.`));
    return !isPrivate;
  };
  const content = extract ? create({ cwd: source, strict: true, filter }, ["."]) : createReadStream(source);
  const response = await api
    .send(`/upload/v1beta${fileRoute(id, target)}?extract=${extract}&overwrite=${overwrite}`, {
      method: "PUT",
      body: ReadableStream.from(content),
      duplex: "half",
    })
    .catch((error: BerthError) => {
      error.message = error.message.replace("Send overwrite=true", "Add --overwrite");
      throw error;
    });
  const { files } = (await response.json()) as { files: EnvironmentFile[] };
  for (const file of files) tell(`${paint("green", "sent")} /${plain(file.path)}`);
}
