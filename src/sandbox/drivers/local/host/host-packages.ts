import { locateBubblewrap } from "./requirements.ts";
import { findProgram, IS_ROOT, run } from "./system.ts";

const INSTALL = {
  "apt-get": [
    ["apt-get", "update"],
    ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "install", "-y", "--no-install-recommends"],
  ],
  dnf: [["dnf", "install", "-y"]],
  pacman: [["pacman", "-S", "--needed", "--noconfirm"]],
  apk: [["apk", "add"]],
  zypper: [["zypper", "--non-interactive", "install"]],
};

export type PackageManager = keyof typeof INSTALL;

/** The package that has each basic: its usual name, and where a distribution has another. */
const PACKAGES: Record<string, [usual: string, others?: Partial<Record<PackageManager, string>>]> = {
  bwrap: ["bubblewrap"],
  bash: ["bash"],
  flock: ["util-linux", { apk: "flock" }],
  mount: ["util-linux", { "apt-get": "mount", apk: "mount" }],
  setpriv: ["util-linux", { apk: "setpriv" }],
  unshare: ["util-linux", { apk: "util-linux-misc" }],
  find: ["findutils"],
  xargs: ["findutils"],
  du: ["coreutils"],
  tar: ["tar"],
  ps: ["procps", { dnf: "procps-ng", pacman: "procps-ng" }],
  git: ["git"],
  curl: ["curl"],
  python3: ["python3", { pacman: "python" }],
  pip: ["python3-pip", { pacman: "python-pip", apk: "py3-pip" }],
  requests: ["python3-requests", { pacman: "python-requests", apk: "py3-requests" }],
  bs4: [
    "python3-beautifulsoup4",
    { "apt-get": "python3-bs4", pacman: "python-beautifulsoup4", apk: "py3-beautifulsoup4" },
  ],
};

const PYTHON_MODULES = ["pip", "requests", "bs4"];

/** Prints the modules that are missing. Those under /usr/local do not count, since a sandbox does not see them. */
const FIND_MISSING_MODULES = `import sys, importlib.util
sys.path = [path for path in sys.path if not path.startswith("/usr/local/")]
print(*[name for name in sys.argv[1:] if not importlib.util.find_spec(name)])`;

/** What the host lacks, and the commands that install it. With an unknown package manager there are no commands. */
export async function setupPlan(): Promise<{ missing: string[]; commands: string[][] }> {
  const programs = Object.keys(PACKAGES).filter((name) => !PYTHON_MODULES.includes(name));
  const absent = programs.filter((name) => !(name === "bwrap" ? locateBubblewrap() : findProgram(name)));
  const missing = [...absent, ...(await missingModules())];
  const manager = (Object.keys(INSTALL) as PackageManager[]).find((name) => findProgram(name));
  return { missing, commands: manager ? installCommands(missing, manager, IS_ROOT) : [] };
}

export function installCommands(missing: string[], manager: PackageManager, isRoot: boolean): string[][] {
  const wanted = Object.entries(PACKAGES).filter(([name]) => missing.includes(name));
  const packages = new Set(wanted.map(([, [usual, others]]) => others?.[manager] ?? usual));
  if (packages.size === 0) return [];
  return INSTALL[manager].map((command, index, all) => [
    ...(isRoot ? [] : ["sudo"]),
    ...command,
    ...(index === all.length - 1 ? packages : []),
  ]);
}

async function missingModules(): Promise<string[]> {
  const python = findProgram("python3");
  if (!python) return PYTHON_MODULES;
  return (await run([python, "-I", "-c", FIND_MISSING_MODULES, ...PYTHON_MODULES])).match(/\S+/g) ?? [];
}
