const SYSTEM_FOLDERS = new Set(["usr", "var", "etc", "run"]);
/** Where Berth saves long output, and where tools keep their caches. */
const SCRATCH = /^tmp\/(berth-output|node-compile-cache|pip-[^/]*|pytest-of-root)\//;
const INSTALLED_OR_CACHED = new Set([
  "node_modules",
  "site-packages",
  "dist-packages",
  "__pycache__",
  ".cache",
  ".mypy_cache",
  ".pytest_cache",
  ".ruff_cache",
]);
const VIRTUALENV_MARKER = "pyvenv.cfg";
/** Only these are left out, since a project's own folder can be made a virtualenv. */
const VIRTUALENV_PARTS = new Set([
  VIRTUALENV_MARKER,
  "bin",
  "include",
  "lib",
  "lib64",
  "share",
  ".gitignore",
  ".lock",
  "CACHEDIR.TAG",
]);

/** A member's path below the output folder, or nothing if its name could lead elsewhere. */
export function containedPath(member: string): string | undefined {
  const names = member.split("/").filter((name) => name !== "" && name !== ".");
  if (member.startsWith("/") || member.includes("\0") || names.length === 0 || names.includes("..")) return undefined;
  return names.join("/");
}

/** Git runs what its folder's hooks and config name, and a `.git` file points it at any other folder. */
export function isOutsideGit(path: string): boolean {
  return !path.split("/").some((name) => name.toLowerCase() === ".git");
}

/** Whether a file is the agent's work, as far as its path alone tells. */
export function isWork(path: string): boolean {
  const names = path.split("/");
  const folders = names.slice(0, -1);
  if (!isOutsideGit(path)) return false;
  if (SYSTEM_FOLDERS.has(folders[0] ?? "") || SCRATCH.test(path)) return false;
  if (folders[0] === "root" && names[1]?.startsWith(".")) return false;
  return !folders.some((name) => INSTALLED_OR_CACHED.has(name));
}

/** A virtualenv can have any name, so it shows only once all paths are known. */
export function isInVirtualenv(path: string, all: { has(path: string): boolean }): boolean {
  const names = path.split("/");
  return names.some(
    (name, depth) => VIRTUALENV_PARTS.has(name) && all.has([...names.slice(0, depth), VIRTUALENV_MARKER].join("/")),
  );
}
