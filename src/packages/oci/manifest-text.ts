import { readFileSync, statSync } from "node:fs";
import { entriesNamed, folderLayout, MANIFEST_NAME } from "../../bundle/folder-layout.ts";
import { LIMITS } from "../../bundle/limits.ts";
import { decodeText } from "../../bundle/text.ts";

export function manifestPath(folder: string): string | undefined {
  const { root, agent } = folderLayout(folder);
  return [agent, root].flatMap((each) => entriesNamed(each, MANIFEST_NAME))[0];
}

/** agent.yaml before its variables are filled in. If it cannot be read, loading the agent says why. */
export function manifestText(folder: string): string {
  const path = manifestPath(folder);
  return path ? smallText(path) : "";
}

/** Empty unless the path is a text file of a size that Berth parses. */
export function smallText(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return (stats?.isFile() && stats.size <= LIMITS.parsedFileBytes && decodeText(readFileSync(path))) || "";
}
