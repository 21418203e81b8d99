import type { StoredConfig } from "../../store/environment-store.ts";
import { targetPath } from "../sources/target.ts";

/** The sandbox paths of an environment's repositories. Commands start in the first. */
export function repositoriesOf({ repository, sources = [] }: StoredConfig): string[] {
  const cloned = sources.filter(({ type }) => type === "repository").map(targetPath);
  return [...new Set(repository ? [repository, ...cloned] : cloned)];
}
