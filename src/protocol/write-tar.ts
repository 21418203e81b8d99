import { Header, type HeaderData } from "tar/header";
import { Pax } from "tar/pax";
import { type Omitted, omittedComment } from "./archive-comments.ts";
import { type FileState, parentOf, textOfPath } from "./file-state.ts";

const BLOCK_BYTES = 512;
const LATEST_TIME_MS = (8 ** 11 - 1) * 1000;
/** Few enough that a comment stays under the 1 MiB that readers take. */
const OMITTED_PER_HEADER = 16;
/** A tar has no holes, so they would fill the receiver's disk with zeros. */
export const MAX_HOLE_BYTES = 256 * 1024 * 1024;
/** Names the files that an archive could not hold, for a reader who never sees its comments. */
export const LEFT_OUT_LIST = "berth-left-out.txt";

export interface Member {
  /** It starts with `/`. That of the archive's own folder is empty. */
  path: string;
  state: FileState;
  holes?: number;
  /** Berth made this link for the archive, so its target is written as it is. */
  isOwnLink?: boolean;
  content?: AsyncIterable<Buffer> | Iterable<Buffer>;
}

/** What a link points to in the archive. With nothing, the link is left out. */
export type LinkTarget = (path: string, target: string) => Promise<string | undefined>;

/** Each folder must come before its contents. A member whose folder has not come is dropped, so none lies below a link. */
export async function* writeTar(
  members: AsyncIterable<Member> | Iterable<Member>,
  linkTarget: LinkTarget,
): AsyncGenerator<Buffer> {
  const folders = new Set([""]);
  const escapedNames = new Set<string>();
  const omitted: Omitted[] = [];
  let top: HeaderData = { path: ".", mode: 0o755, mtime: new Date() };
  let holeBytes = 0;
  for await (const { path, state, holes = 0, isOwnLink, content = [] } of members) {
    if (!folders.has(parentOf(path)) || state.type === "removal") continue;
    const name = `.${textOfPath(path)}`;
    const omit = (target?: string, failure?: string): void => void omitted.push([name.slice(2), target, failure]);
    if (state.type === "too long") omit(undefined, "its path is too long");
    else if (escapedNames.has(name)) omit(undefined, "its name is not UTF-8, and another file has its escaped form");
    else if (holeBytes + holes > MAX_HOLE_BYTES)
      omit(undefined, "it is a huge sparse file, which a tar would fill with zeros");
    else if (state.type === "fifo") omit();
    else {
      if (name.includes("%")) escapedNames.add(name);
      holeBytes += holes;
      const mtime = new Date(Math.min(Math.max(state.mtimeMs, 0), LATEST_TIME_MS));
      const member = { path: name, mode: state.mode & 0o777, mtime };
      if (state.type === "file") yield* fileMember({ ...member, size: state.size }, content);
      else if (state.type === "link") {
        const target = isOwnLink ? state.target : await linkTarget(path, state.target);
        if (target) yield header({ ...member, type: "SymbolicLink", linkpath: textOfPath(target) });
        else omit(textOfPath(state.target));
      } else {
        folders.add(path);
        if (path === "") top = member;
        yield header({ ...member, type: "Directory" });
      }
    }
  }
  const failures = omitted.flatMap(([name, , failure]) => (failure ? `${JSON.stringify(name)}: ${failure}\n` : []));
  const list = Buffer.from(failures.join(""));
  const listMember = { path: `./${LEFT_OUT_LIST}`, mode: 0o644, mtime: top.mtime, size: list.length };
  if (list.length > 0) yield* fileMember({ ...listMember, comment: omittedComment([]) }, [list]);
  while (omitted.length > 0) {
    yield header({ ...top, type: "Directory", comment: omittedComment(omitted.splice(0, OMITTED_PER_HEADER)) });
  }
  yield Buffer.alloc(2 * BLOCK_BYTES);
}

async function* fileMember(
  member: HeaderData & { size: number },
  content: AsyncIterable<Buffer> | Iterable<Buffer>,
): AsyncGenerator<Buffer> {
  yield header({ ...member, type: "File" });
  yield* content;
  if (member.size % BLOCK_BYTES) yield Buffer.alloc(BLOCK_BYTES - (member.size % BLOCK_BYTES));
}

function header(member: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK_BYTES);
  const fields = new Header({ size: 0, uid: 0, gid: 0, uname: "root", gname: "root", ...member });
  const { path = "", linkpath, size, comment } = member;
  // Its time can tell a package's file from an edit of it, and a plain header has whole seconds.
  const mtime = /\/(node_modules|(site|dist)-packages)\//.test(path) ? member.mtime : undefined;
  // Splitting a long name over the two fields of a plain header would lose its `./`.
  if (!fields.encode(block) && Buffer.byteLength(path) < 100 && !comment && !mtime) return block;
  return Buffer.concat([new Pax({ path, linkpath, size, comment, mtime }).encode(), block]);
}
