import { posix } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { isBundlePath } from "../../../bundle/parse-bundle.ts";
import { requireRoom } from "../../../disks/space-watch.ts";
import type { EnvironmentFile } from "../../../protocol/environment-files.ts";
import { BerthError } from "../../../protocol/errors.ts";
import { parentOf, pathOfText, textOfPath } from "../../../protocol/file-state.ts";
import { writeTar } from "../../../protocol/write-tar.ts";
import { MB } from "../../../sandbox/driver.ts";
import type { Sandbox } from "../../../sandbox/sandbox.ts";
import type { Draft } from "../../../snapshots/draft.ts";
import { type Entry, sizeOf } from "../../../snapshots/entry.ts";
import { EMPTY } from "../../../snapshots/tree.ts";
import { type Bundles, keepFiles, reopen } from "../../agents/bundles.ts";
import type { Environments } from "../environments.ts";
import { ALIASES, isAtOrBelow } from "../files/aliased-paths.ts";
import { explain, fileView } from "../files/file-entries.ts";
import type { Place } from "../files/files.ts";
import { mendScripts } from "../mend-scripts.ts";
import type { OpenEnvironment } from "../open-environment.ts";
import { placeFiles } from "../place-files.ts";
import { attributesOf, MAX_MEMBERS, type Staged, stageArchive } from "./stage-archive.ts";

/** A download shows files under the names that a client used, for this many of its latest uploads. */
const MAX_ALIASED = 1000;

export interface UploadTarget extends Place {
  overwrite: boolean;
  extract: boolean;
}

export interface UploadParts {
  environments: Environments;
  bundles: Bundles;
  maxBytes: number;
}

export interface Content {
  bytes: AsyncIterable<Uint8Array>;
  size?: number;
  /** The content is stored already, as this file. */
  stored?: Entry;
}

/** What is staged must also fit in a layer. Asking as it arrives keeps an upload from ever filling the disk. */
export function requireRoomToPlace({ environments }: UploadParts, bytes: number): void {
  requireRoom(environments.disks.options.driver.layers, bytes);
}

/** Puts an upload into the environment: all of it, or nothing. It is read first, so that a slow one holds up no run. */
export function deliver(
  parts: UploadParts,
  target: UploadTarget,
  content: Content,
  signal?: AbortSignal,
): Promise<EnvironmentFile[]> {
  const { environments, maxBytes } = parts;
  return environments.disks.snapshots.draft(EMPTY, async (draft) => {
    draft.reuse(content.stored);
    const staged = target.extract
      ? await stageArchive(draft, content.bytes, content.size ?? 0, maxBytes, (bytes) =>
          requireRoomToPlace(parts, bytes),
        )
      : await stageFile(draft, posix.basename(target.path), content.bytes);
    await draft.finish();
    const environment = { project: target.project, id: target.environment };
    return environments.use(environment, (open) => place(parts, open, target, staged), { signal }).catch(explain);
  });
}

async function stageFile(draft: Draft, name: string, bytes: Content["bytes"]): Promise<Staged> {
  const chunks = await draft.writeAll(bytes);
  return new Map([[`/${pathOfText(name)}`, { type: "file", size: sizeOf(chunks), chunks, ...attributesOf(0o644) }]]);
}

async function place(
  { environments, bundles, maxBytes }: UploadParts,
  open: OpenEnvironment,
  { project, path, extract, overwrite }: UploadTarget,
  staged: Staged,
): Promise<EnvironmentFile[]> {
  const { snapshots } = environments.disks;
  const folder = extract ? path : posix.dirname(path);
  const pathOf = (name: string): string => posix.join(folder, textOfPath(name));
  const members = [...staged].map(([name, { type }]): [string, boolean] => [textOfPath(name), type === "folder"]);
  const sandbox = await open.sandbox;
  const replaced = await sandbox.checkPlaces({ folder, members, overwrite });

  const files = [...staged].flatMap(([name, entry]) => {
    if (entry.type !== "file") return [];
    // A file that comes alone has no mode of its own, and a script must stay one.
    if (!extract) entry.mode = replaced.mode ?? entry.mode;
    const read = (): Promise<Buffer> => buffer(snapshots.read(entry));
    return { path: pathOf(name), type: entry.type, size: entry.size, modifiedMs: entry.mtimeMs, read };
  });
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  const { room } = await snapshots.totals(await open.lease.checkpoint());
  if (room >= maxBytes)
    throw new BerthError("failed_precondition", "The environment is over its disk limit. Delete files first.");
  if (bytes > MB && room + bytes - replaced.bytes > maxBytes) {
    const message = `The upload would take the environment over its ${maxBytes / MB} MB. Delete files first.`;
    throw new BerthError("payload_too_large", message);
  }

  const paths = [...staged.keys()].map(pathOf);
  const links = await aliasLinks(sandbox, paths);
  const agentFiles = await keepFiles(files.filter((file) => isBundlePath(file.path)));
  // Where /skills is a link, a skill uploaded there must replace the one in /.agents/skills, not stand beside it.
  const supplied = agentFiles.map((file) =>
    reopen(links.includes("/skills") ? { ...file, path: file.path.replace(/^\/skills\//, "/.agents/skills/") } : file),
  );
  const bundleDigest = await bundles.save(project, supplied, { earlier: open.record.bundleDigest });
  const isTopBelow = (path: string, link: string): boolean =>
    path !== link && isAtOrBelow(path, link) && [link, folder].includes(parentOf(path));
  const through = paths.filter((path) => links.some((link) => isTopBelow(path, link)));
  const aliased = [...new Set([...(open.record.aliased ?? []), ...through])].slice(-MAX_ALIASED);

  const tar = [...staged].map(([path, state]) => ({ path, state, content: snapshots.read(state), isOwnLink: true }));
  const unpack = async (sandbox: Sandbox): Promise<void> => {
    await sandbox.unpack(
      folder,
      Readable.from(
        writeTar(tar, async () => undefined),
        { objectMode: false },
      ),
    );
    await mendScripts(sandbox, agentFiles);
    if (supplied.length > 0) await placeFiles(sandbox, []);
  };
  await open.transaction((sandbox) => unpack(sandbox).then(() => ({ bundleDigest, aliased })), {
    stored: staged.values(),
  });
  return files.map(fileView);
}

/** Those of the aliases on the way to these paths that are links now. */
async function aliasLinks(sandbox: Sandbox, paths: string[]): Promise<string[]> {
  const links: string[] = [];
  for (const [link] of ALIASES.filter(([link]) => paths.some((path) => isAtOrBelow(path, link)))) {
    const beside = await sandbox.list(posix.dirname(link), { recursive: false, limit: MAX_MEMBERS }).catch(() => []);
    if (beside.some(({ path, type }) => path === link && type === "link")) links.push(link);
  }
  return links;
}
