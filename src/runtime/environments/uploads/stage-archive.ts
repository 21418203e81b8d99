import { posix } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { VERBATIM_LINK } from "../../../protocol/archive-comments.ts";
import { containedTarget, type TreeNode } from "../../../protocol/contained-links.ts";
import { BerthError, messageOf } from "../../../protocol/errors.ts";
import { type Attributes, MAX_PATH_BYTES, parentOf, pathOfText } from "../../../protocol/file-state.ts";
import { FILE_TYPES, type TarMember, tarMembers } from "../../../protocol/read-tar.ts";
import { MB } from "../../../sandbox/driver.ts";
import type { Draft } from "../../../snapshots/draft.ts";
import type { Entry } from "../../../snapshots/entry.ts";

export const MAX_MEMBERS = 100_000;
/** All paths and link targets of an archive are kept in memory. */
export const MAX_NAMES_BYTES = 16 * MB;
/** An archive may grow to the larger of these. */
export const EXPANSION = { bytes: 256 * MB, times: 200 };
/** Room for a member's headers and padding. */
const MEMBER_OVERHEAD_BYTES = 4096;

/** An upload's members, by their paths below the folder that they go to. Their content is in a draft. */
export type Staged = Map<string, Entry>;

export function attributesOf(mode: number, mtime = new Date()): Attributes {
  return { mode, uid: 0, gid: 0, mtimeMs: mtime.getTime() };
}

/** Reads a client's tar or tar.gz of `size` bytes, if that is known. No file is made of any name in it. */
export async function stageArchive(
  draft: Draft,
  bytes: AsyncIterable<Uint8Array>,
  size: number,
  diskBytes: number,
  onExpanded: (bytes: number) => void,
): Promise<Staged> {
  let [read, expanded] = [0, 0];
  const requireRoom = (count: number): void => {
    const maxBytes = Math.min(diskBytes, Math.max(EXPANSION.bytes, Math.max(size, read) * EXPANSION.times));
    if (count <= maxBytes) return;
    const message = `The archive expands to over ${Math.floor(maxBytes / MB)} MB. Send it uncompressed, or in parts.`;
    throw new BerthError("payload_too_large", message);
  };
  async function* counted(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const piece of pieces) {
      expanded += piece.length;
      requireRoom(expanded - MAX_MEMBERS * MEMBER_OVERHEAD_BYTES);
      onExpanded(expanded);
      yield piece;
    }
  }

  const staging = new Staging(draft, requireRoom);
  const source = Readable.from(bytes, { objectMode: false });
  try {
    for await (const member of tarMembers(counted(await decompressed(source, (count) => (read += count)))))
      await staging.add(member);
    await staging.checkLinks();
    return staging.members;
  } catch (error) {
    if (error instanceof BerthError) throw error;
    const cause = /no tar/.test(messageOf(error))
      ? "This is no tar, or a damaged one."
      : messageOf(error).replace(/\.?$/, ".");
    const fix = "Send a tar or tar.gz that holds only files, folders and links to them.";
    throw new BerthError("invalid_request", `Nothing was extracted. ${cause} ${fix}`);
  } finally {
    source.destroy();
  }
}

async function decompressed(source: Readable, onRead: (count: number) => void): Promise<AsyncIterable<Buffer>> {
  const pieces: AsyncIterator<Buffer> = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 2) {
    const { done, value } = await pieces.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* all(): AsyncGenerator<Buffer> {
    for (let piece: Buffer | undefined = head; piece; piece = (await pieces.next()).value) {
      onRead(piece.length);
      yield piece;
    }
  }
  return head.toString("hex", 0, 2) === "1f8b"
    ? pipeline(all(), createGunzip({ chunkSize: 256 * 1024 }), () => {})
    : all();
}

class Staging {
  readonly members: Staged = new Map();
  /** These links must stay inside the archive. */
  private readonly links = new Map<string, string>();
  private count = 0;
  private bytes = 0;
  private namesBytes = 0;

  constructor(
    private readonly draft: Draft,
    private readonly requireRoom: (bytes: number) => void,
  ) {}

  async add(member: TarMember): Promise<void> {
    const { type, mode = 0o644, mtime, linkpath = "" } = member;
    const path = this.locate(member.path, member.path);
    const attributes = attributesOf(mode & 0o777, mtime);
    const old = this.members.get(path);
    if (path === "" && type === "Directory") return;
    if (path === "" || (old && (old.type === "folder") !== (type === "Directory"))) throw leadsOutside(member.path);
    this.links.delete(path);
    if (type === "Directory") this.set(path, { type: "folder", ...attributes });
    else if (type === "SymbolicLink") {
      if (member.comment !== VERBATIM_LINK) this.links.set(path, member.path);
      this.set(path, { type: "link", target: pathOfText(linkpath), ...attributes });
    } else if (type === "Link") {
      const original = this.members.get(this.locate(linkpath, member.path));
      if (original?.type !== "file") throw leadsOutside(member.path);
      this.spend(original.size);
      this.set(path, original);
    } else if (FILE_TYPES.includes(type)) {
      this.spend(member.size);
      this.set(path, {
        type: "file",
        size: member.size,
        chunks: await this.draft.writeAll(member.content),
        ...attributes,
      });
    } else throw new Error(`The archive's member ${member.path} is not a file, folder or link.`);
  }

  async checkLinks(): Promise<void> {
    const look = (names: string[]): TreeNode => {
      const entry = this.members.get(`/${names.join("/")}`);
      return entry?.type === "link"
        ? entry
        : entry?.type === "file" || entry?.type === "folder"
          ? entry.type
          : "missing";
    };
    for (const [path, name] of this.links) {
      const link = this.members.get(path);
      const target = link?.type === "link" ? link.target : "";
      if (!target || target.startsWith("/") || !(await containedTarget(path, target, look))) throw leadsOutside(name);
    }
  }

  private locate(name: string, member: string): string {
    if (name.startsWith("/") || name.includes("\0") || name.split("/").includes("..")) throw leadsOutside(member);
    const path = pathOfText(posix.resolve("/", name)).replace(/\/$/, "");
    if (path.length > MAX_PATH_BYTES) throw new Error(`A member's path has over ${MAX_PATH_BYTES} bytes.`);
    return path;
  }

  private spend(size: number): void {
    this.bytes += size;
    this.requireRoom(this.bytes);
  }

  /** Folders that are only implied count too. */
  private set(path: string, entry: Entry): void {
    const parent = parentOf(path);
    if (parent && !this.members.has(parent)) this.set(parent, { type: "folder", ...attributesOf(0o755) });
    if (parent && this.members.get(parent)?.type !== "folder")
      throw leadsOutside(Buffer.from(path.slice(1), "latin1").toString());
    this.members.set(path, entry);
    this.namesBytes += path.length + (entry.type === "link" ? entry.target.length : 0);
    const excess =
      ++this.count > MAX_MEMBERS
        ? `${MAX_MEMBERS} members`
        : this.namesBytes > MAX_NAMES_BYTES && `${MAX_NAMES_BYTES / MB} MB of paths`;
    if (excess) throw new BerthError("payload_too_large", `The archive has over ${excess}. Send it in parts.`);
  }
}

function leadsOutside(member: string): Error {
  return new Error(`The archive's member ${member} leads outside its folder, or through a link.`);
}
