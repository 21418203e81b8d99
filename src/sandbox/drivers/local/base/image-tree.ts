import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { FILE_TYPES, type TarMember, tarMembers, writeMember } from "../../../../protocol/read-tar.ts";

const WHITEOUT = ".wh.";
const OPAQUE = ".wh..wh..opq";
const MAX_LINKS = 40;
export const LIMIT = { gigabytes: 100, members: 5_000_000 };
const LEFT_OUT = ["CharacterDevice", "BlockDevice", "FIFO"];

/**
 * A root filesystem that is being built from tars that nobody vouches for. Links are followed as they would be inside
 * it, and so never lead out. Nothing else may write to it meanwhile.
 */
export class ImageTree {
  /** What the present layer has written, which its own whiteouts spare. */
  private readonly written = new Set<string>();
  private readonly total = { bytes: 0, members: 0 };

  constructor(readonly root: string) {}

  /** The host's path for one inside. */
  resolve(path: string): string {
    const pending = path.split("/");
    let place = this.root;
    for (let links = 0; pending.length > 0; ) {
      const name = pending.shift() ?? "";
      const next = name === ".." && place === this.root ? place : join(place, name);
      if (next === this.root || !statOf(next)?.isSymbolicLink()) place = next;
      else {
        if (++links > MAX_LINKS) throw new Error(`the links in ${JSON.stringify(path)} form a loop`);
        const target = fs.readlinkSync(next);
        if (target.startsWith("/")) place = this.root;
        pending.unshift(...target.split("/"));
      }
    }
    return place;
  }

  /** Puts a plain tar on top, by the rules for OCI layers. It is read to its end. */
  async addLayer(tar: AsyncIterable<Buffer>): Promise<void> {
    for await (const member of tarMembers(tar)) await this.add(member);
    this.written.clear();
  }

  /** In place of anything but a folder. */
  putFolder(path: string, mode = 0o755): void {
    const place = this.locate(path);
    if (!statOf(place)?.isDirectory()) fs.mkdirSync(this.vacate(place));
    fs.chmodSync(place, (mode & 0o1777) | 0o700);
    this.noteWritten(place);
  }

  putFile(path: string, content: string, mode = 0o644): void {
    const place = this.vacate(this.locate(path));
    fs.writeFileSync(place, content, { flag: "wx" });
    fs.chmodSync(place, mode);
  }

  putLink(path: string, target: string): void {
    fs.symlinkSync(target, this.vacate(this.locate(path)));
  }

  private async add(member: TarMember): Promise<void> {
    const { type, path, mode, linkpath = "" } = member;
    this.total.bytes += member.size;
    if (++this.total.members > LIMIT.members || this.total.bytes > LIMIT.gigabytes * 2 ** 30) {
      throw new Error(`it has over ${LIMIT.gigabytes} GB or ${LIMIT.members} members`);
    }
    const place = this.locate(path);
    const name = basename(place);
    if (place === this.root) {
      if (type !== "Directory") throw outside(path);
    } else if (name === OPAQUE) this.hideBelow(dirname(place));
    else if (name.startsWith(WHITEOUT)) {
      const hidden = name.slice(WHITEOUT.length);
      if (/^\.{0,2}$/.test(hidden)) throw outside(path);
      this.hide(join(dirname(place), hidden));
    } else if (type === "Directory") this.putFolder(path, mode);
    else if (type === "SymbolicLink") this.putLink(path, linkpath);
    else if (type === "Link") {
      const original = this.locate(linkpath);
      if (original !== place) fs.linkSync(original, this.vacate(place));
    } else if (FILE_TYPES.includes(type) && !/(^|\/)GNUSparseFile\.\d+\//.test(path)) {
      await writeMember(this.vacate(place), member, (mode ?? 0o644) & 0o777);
    } else if (LEFT_OUT.includes(type)) this.vacate(place);
    else throw new Error(`its member ${JSON.stringify(path)} is a sparse file, or of an unknown type`);
  }

  /** Where a member belongs. Its last name is not followed. */
  private locate(member: string): string {
    const names = member.split("/").filter((name) => name !== "" && name !== ".");
    if (names.includes("..")) throw outside(member);
    return join(this.resolve(names.slice(0, -1).join("/")), names.at(-1) ?? "");
  }

  private vacate(place: string): string {
    if (statOf(place)) fs.rmSync(place, { recursive: true });
    else this.makeParents(place);
    this.noteWritten(place);
    return place;
  }

  private makeParents(place: string): void {
    const parent = dirname(place);
    if (statOf(parent)) return;
    this.makeParents(parent);
    fs.mkdirSync(parent);
    fs.chmodSync(parent, 0o755);
  }

  private noteWritten(place: string): void {
    for (let path = place; path !== this.root && !this.written.has(path); path = dirname(path)) this.written.add(path);
  }

  private hide(place: string): void {
    if (this.written.has(place)) this.hideBelow(place);
    else if (statOf(place)) fs.rmSync(place, { recursive: true });
  }

  private hideBelow(folder: string): void {
    if (statOf(folder)?.isDirectory()) for (const name of fs.readdirSync(folder)) this.hide(join(folder, name));
  }
}

function statOf(path: string): fs.Stats | undefined {
  return fs.lstatSync(path, { throwIfNoEntry: false });
}

function outside(member: string): Error {
  return new Error(`its member ${JSON.stringify(member)} leads outside the image`);
}
