import { posix } from "node:path";
import { parentOf, pathOfText } from "../../../protocol/file-state.ts";
import type { Member } from "../../../protocol/write-tar.ts";
import type { Entry } from "../../../snapshots/entry.ts";

/** Each first path may be a link to the second, which `placeFiles` has made. */
export const ALIASES = [
  ["/workspace", "/.agents/workspace"],
  ["/.agents/workspace", "/workspace"],
  ["/skills", "/.agents/skills"],
] as const;

/** A client put these paths, relative to `link`, through a link to the folder `real`. */
export interface Move {
  link: string;
  real: string;
  paths: string[];
}

export async function movesFor(placed: string[], find: (path: string) => Promise<Entry | undefined>): Promise<Move[]> {
  const moves: Move[] = [];
  for (const [link, real] of ALIASES) {
    const paths = placed.filter((path) => isAtOrBelow(path, link)).map((path) => pathOfText(path.slice(link.length)));
    const isAlias = paths.length > 0 && (await find(link))?.type === "link" && (await find(real))?.type === "folder";
    if (isAlias) moves.push({ link, real, paths });
  }
  return moves;
}

/** What the client put under the link's name is shown there. Links make every file reachable by both names. */
export function* underBothNames(member: Member, { link, real, paths }: Move): Generator<Member> {
  const { state } = member;
  const name = member.path.slice(real.length);
  const isMoved = (name: string): boolean => paths.some((path) => isAtOrBelow(name, path));
  const isOnTheWay = (name: string): boolean => isMoved(name) || paths.some((path) => isAtOrBelow(path, name));
  const linkTo = (from: string, target: string): Member => ({
    path: from + name,
    state: {
      type: "link",
      target: posix.relative(parentOf(from + name) || "/", target + name),
      mode: 0o777,
      uid: 0,
      gid: 0,
      mtimeMs: Date.now(),
    },
    isOwnLink: true,
  });
  if (state.type === "file" && isMoved(name)) yield* [{ ...member, path: link + name }, linkTo(real, link)];
  else if (state.type === "folder" && isOnTheWay(name)) yield* [member, { ...member, path: link + name }];
  else yield* isOnTheWay(parentOf(name)) ? [member, linkTo(link, real)] : [member];
}

export function isAtOrBelow(path: string, folder: string): boolean {
  return path === folder || path.startsWith(`${folder}/`);
}
