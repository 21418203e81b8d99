import { posix } from "node:path";

export type TreeNode = "folder" | "file" | "missing" | "unreachable" | { target: string };
type Look = (path: string[]) => TreeNode | Promise<TreeNode>;

/** Linux's own limit. */
const MAX_LINKS_FOLLOWED = 40;

/**
 * The target to give the link at `path` in an archive of a tree, or nothing if the link does not stay in the tree.
 * A result climbs first and then only descends, so it also stays inside a tree that is only partly extracted.
 */
export async function containedTarget(path: string, target: string, look: Look): Promise<string | undefined> {
  const folder = path.split("/").filter(Boolean).slice(0, -1);
  const end = await follow(folder, target, look, { left: MAX_LINKS_FOLLOWED });
  if (!end) return undefined;
  const names = target.split("/");
  const lastClimb = names.lastIndexOf("..");
  const climbsFirst = names.slice(0, lastClimb + 1).every((name) => name === "..");
  if (climbsFirst && !target.startsWith("/")) return target;
  const destination = lastClimb < 0 ? target : `/${end.path.join("/")}`;
  return posix.relative(`/${folder.join("/")}`, destination) || ".";
}

interface Place {
  path: string[];
  node: "folder" | "file" | "missing";
}

async function follow(
  folder: string[],
  target: string,
  look: Look,
  links: { left: number },
): Promise<Place | undefined> {
  if (links.left-- <= 0) return undefined;
  const absolute = target.startsWith("/");
  let place: Place | undefined = { path: absolute ? [] : folder, node: "folder" };
  for (const name of target.split("/")) {
    if (place.node === "file") return undefined;
    if (name === "" || name === ".") continue;
    if (name === "..") {
      if (place.path.length === 0 || place.node === "missing") return undefined;
      place = { path: place.path.slice(0, -1), node: "folder" };
      continue;
    }
    const path: string[] = [...place.path, name];
    const node = await look(path);
    if (node === "unreachable") return undefined;
    place = typeof node === "string" ? { path, node } : await follow(place.path, node.target, look, links);
    if (!place) return undefined;
  }
  // An absolute target that the tree lacks is a file of the base image.
  return absolute && place.node === "missing" ? undefined : place;
}
