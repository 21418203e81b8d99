import { posix } from "node:path";
import type { Readable } from "node:stream";
import type { EnvironmentFile } from "../../../protocol/environment-files.ts";
import { BerthError } from "../../../protocol/errors.ts";
import type { Page, PageQuery } from "../../../protocol/paging.ts";
import type { FileEntry, Sandbox } from "../../../sandbox/sandbox.ts";
import type { Environments } from "../environments.ts";
import { explain, fileView, mimeTypeOf, sandboxPath, statIfAny } from "./file-entries.ts";

export interface Place {
  project: string;
  environment: string;
  path: string;
}

export interface Download {
  /** Read or destroy it. */
  content: Readable;
  name: string;
  mimeType: string;
  size?: number;
}

/** Reads an environment's files as they are now, beside whatever is running in it. */
export class EnvironmentFiles {
  constructor(private readonly environments: Environments) {}

  async list(place: Place, query: PageQuery & { recursive?: boolean }): Promise<Page<EnvironmentFile>> {
    const path = sandboxPath(place.path);
    const { page_size: limit, page_token: after, recursive = false } = query;
    if (after && !/^[\w-]{1,8000}$/.test(after)) {
      throw new BerthError("invalid_request", '"page_token" is not valid. Send the last next_page_token as it is.');
    }
    const { sandbox, leave } = await this.environments.visit(place.project, place.environment);
    try {
      const entry = await existing(sandbox, path);
      if (entry.type === "file") return { items: [fileView(entry)] };
      const { entries, next } = await sandbox.browse({ path, recursive, limit, after }).catch(explain);
      return { items: entries.map(fileView), next_page_token: next };
    } finally {
      leave();
    }
  }

  /** A file's bytes, or a tar of a folder. */
  download(place: Place, recursive = true): Promise<Download> {
    return this.read(place, (sandbox, entry) => open(sandbox, entry, recursive));
  }

  /** A tar of a file or a folder. */
  archive(place: Place): Promise<Download> {
    return this.read(place, (sandbox, { path }) => tarOf(sandbox, path, true));
  }

  private async read(
    place: Place,
    start: (sandbox: Sandbox, entry: FileEntry) => Promise<Download>,
  ): Promise<Download> {
    const path = sandboxPath(place.path);
    const { sandbox, leave } = await this.environments.visit(place.project, place.environment);
    try {
      const download = await start(sandbox, await existing(sandbox, path));
      download.content.once("close", leave);
      return download;
    } catch (error) {
      leave();
      return explain(error);
    }
  }
}

async function open(sandbox: Sandbox, { path, type, size }: FileEntry, recursive: boolean): Promise<Download> {
  if (type === "file") {
    const name = posix.basename(path);
    return { content: await sandbox.read(path, { length: size }), name, mimeType: mimeTypeOf(path), size };
  }
  if ((await sandbox.list(path, { recursive: false, limit: 1 })).length === 0) {
    throw new BerthError("not_found", `The folder ${path} is empty, so there is nothing to download.`);
  }
  return tarOf(sandbox, path, recursive);
}

async function tarOf(sandbox: Sandbox, path: string, recursive: boolean): Promise<Download> {
  const name = `${posix.basename(path) || "root"}.tar`;
  return { content: await sandbox.export(path, { recursive }), name, mimeType: "application/x-tar" };
}

async function existing(sandbox: Sandbox, path: string): Promise<FileEntry> {
  const entry = await statIfAny(sandbox, path);
  if (!entry) throw new BerthError("not_found", `The environment has no ${path}. Paths start at /, not at /workspace.`);
  if (entry.type === "other") throw new BerthError("invalid_request", `${path} is a device, FIFO or socket.`);
  return entry;
}
