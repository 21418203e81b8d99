/**
 * Agents' instructions name the same folders in several ways. These links make each spelling work, given the paths
 * that a client supplied. They are relative, so that they stay true in a download.
 */
export function aliasLinks(paths: readonly string[]): { path: string; linkTo: string }[] {
  const has = (folder: string): boolean => paths.some((path) => `${path}/`.startsWith(`${folder}/`));
  return [
    { when: has("/.agents/skills"), path: "/skills", linkTo: ".agents/skills" },
    { when: has("/.agents/workspace"), path: "/workspace", linkTo: ".agents/workspace" },
    { when: has("/.agents"), path: "/.agents/workspace", linkTo: "../workspace" },
  ]
    .filter(({ when, path }) => when && !has(path))
    .map(({ path, linkTo }) => ({ path, linkTo }));
}
