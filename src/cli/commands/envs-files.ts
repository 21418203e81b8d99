import { basename, posix, resolve } from "node:path";
import { Readable } from "node:stream";
import { selectInput } from "../../bundle/inputs.ts";
import { archiveOf } from "../../bundle/local-files.ts";
import type { EnvironmentFile } from "../../protocol/environment-files.ts";
import type { BerthError } from "../../protocol/errors.ts";
import type { Settings } from "../../settings/settings.ts";
import { type Api, path } from "../api.ts";
import { showCopied, showExport, showInputs } from "../copy-report.ts";
import { EXIT } from "../exit-codes.ts";
import { exportFiles } from "../export-files.ts";
import { ExportRecord } from "../export-files-record.ts";
import { commandHere } from "../process.ts";
import { type ListOptions, printList } from "../table.ts";
import { printJson } from "../terminal.ts";

interface CopyOptions {
  overwrite?: boolean;
  json?: boolean;
}

function fileRoute(id: string, file: string): string {
  return path`/environments/${id}/files` + encodedPath(file);
}

function encodedPath(file: string): string {
  return posix.join("/", file).split("/").map(encodeURIComponent).join("/");
}

export async function listFiles(
  api: Api,
  id: string,
  folder = "/",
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
  { out, overwrite = false, json }: CopyOptions & { out: string },
  { dataDir }: Settings,
): Promise<number> {
  const { body } = await api.send(
    file ? path`/berth/v1/environments/${id}/archive` + encodedPath(file) : path`/files/environment-${id}:download`,
  );
  const archive = Readable.from(body ?? [], { objectMode: false });
  const record = new ExportRecord(dataDir, id);
  const result = await exportFiles(archive, out, { overwrite, record, everything: Boolean(file) });
  showExport(result, out, id, file);
  if (json) printJson(result);
  return result.kept.length > 0 ? EXIT.failed : EXIT.done;
}

export async function push(
  api: Api,
  id: string,
  source: string,
  given: string | undefined,
  { overwrite = false, json }: CopyOptions,
  { dataDir }: Settings,
): Promise<undefined> {
  const inputs = selectInput(source, ".", dataDir);
  const [top] = inputs.entries;
  const file = top && "source" in top ? top : undefined;
  const goesInside = given === undefined || (file && (await isFolder(api, id, given)));
  const target = posix.resolve("/", goesInside ? posix.join(given ?? "/workspace", basename(resolve(source))) : given);
  // A lone file goes in an archive too, because only that carries its mode and time.
  const entries = file ? [{ ...file, path: posix.basename(target) }] : inputs.entries;
  const folder = file ? posix.dirname(target) : target;
  const left_out = showInputs(inputs, `${commandHere("envs", "push", id)} PATH`);
  const response = await api
    .send(`/upload/v1beta${fileRoute(id, folder)}?extract=true&overwrite=${overwrite}`, {
      method: "PUT",
      body: ReadableStream.from(archiveOf(entries)),
      duplex: "half",
    })
    .catch((error: BerthError) => {
      error.message = error.message.replace("Send overwrite=true", "Add --overwrite");
      throw error;
    });
  const sent = ((await response.json()) as { files: EnvironmentFile[] }).files.map((each) => `/${each.path}`);
  showCopied("sent", sent);
  if (json) printJson({ sent, left_out });
}

async function isFolder(api: Api, id: string, file: string): Promise<boolean> {
  if (file.endsWith("/")) return true;
  const listing = await api.find<{ files: EnvironmentFile[] }>(`${fileRoute(id, file)}?page_size=1`);
  // The listing of a file is that file.
  return listing !== undefined && `/${listing.files[0]?.path}` !== posix.resolve("/", file);
}
