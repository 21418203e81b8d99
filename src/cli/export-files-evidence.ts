import { readFileSync } from "node:fs";
import { posix } from "node:path";
import { startOf } from "../bundle/local-file.ts";
import { digestOf, type Staged, type StagedFile } from "./export-files-staging.ts";

/** Why something is not the agent's work. `root` is a folder that holds it, for a summary. */
export interface Evidence {
  reason: "package" | "cache";
  root: string;
}

type Members = Map<string, Staged>;

/** A longer record is not read, so its files come back. */
const MAX_RECORD_BYTES = 32 * 2 ** 20;
const CACHE_SIGNATURE = "Signature: 8a477f597d28d172789f06886806bc55";

/** The stores of tools that mark them in no other way, at the very paths and in the layouts that those tools use. */
const STORES = [
  /^root\/\.npm\/(?=_cacache\/|_npx\/|_logs\/.*\.log$|_update-notifier-last-checked$)/,
  /^root\/\.cache\/(pip\/(?=http|wheels\/|selfcheck\/)|go-build\/|node-gyp\/|yarn\/(?=v\d+\/)|ms-playwright\/)/,
  /^root\/(go\/pkg\/(?=mod\/|sumdb\/)|\.local\/share\/pnpm\/store\/|\.m2\/repository\/|\.gradle\/caches\/)/,
  /^tmp\/(berth-output\/(?=\w+\.std(out|err)$)|node-compile-cache\/(?=v\d))/,
  /^var\/(lib\/(dpkg|apt|berth)|cache\/(apt|debconf|ldconfig)|log\/apt)\//,
];
/** npm, pnpm and Yarn each write one of these in node_modules when they have finished. */
const INSTALL_RECORDS = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];
const GLOBAL_MODULES = "usr/local/lib/node_modules/";
/** What `python -m venv`, virtualenv and uv make. The rest of the folder may be a project. */
const VIRTUALENV_PART =
  /^(|.*\/)(?:pyvenv\.cfg|CACHEDIR\.TAG|\.lock|lib64|include(?:\/python[\d.]+)?|lib\/python[\d.]+\/site-packages(?:\/_virtualenv\.(?:py|pth))?|bin\/(?:python[\d.]*|pydoc\.bat|(?:de)?activate(?:\.\w+|_this\.py)?|Activate\.ps1))$/;

/** Finds the installed packages and the caches among a snapshot's members. Whatever has no evidence is work. */
export async function findEvidence(members: Members): Promise<Map<string, Evidence>> {
  const found = new Map<string, Evidence>();
  const caches: string[] = [];
  for (const [path, member] of members) {
    if (member.type !== "file") continue;
    if (isCacheTag(members, path, member)) caches.push(path.slice(0, -"CACHEDIR.TAG".length));
    const record = RECORDS.find(({ name }) => name.test(path));
    if (!record || member.size > MAX_RECORD_BYTES) continue;
    for await (const [own, root] of record.read(members, path, readFileSync(member.draft, "utf8").split(/\r?\n/))) {
      found.set(own, { reason: "package", root });
    }
  }

  const tagged = new Set(caches);
  for (const [path, member] of members) {
    const folders = foldersOf(member.type === "folder" ? `${path}/` : path);
    const cache = folders.find((folder) => tagged.has(folder)) ?? storeOf(path) ?? bytecodeOf(path, member);
    const root = nodeModulesOf(members, path, member) ?? virtualenvOf(members, path, member);
    if (root !== undefined) found.set(path, { reason: "package", root });
    else if (cache && !found.has(path)) found.set(path, { reason: "cache", root: cache });
  }
  return found;
}

/** The folders above a path, outermost first, each with its `/`. */
export function foldersOf(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index + 1));
}

/** Each yields the paths that a package manager's record vouches for, with their roots. */
const RECORDS = [
  { name: /\.dist-info\/RECORD$/, read: installedByPip },
  { name: /^var\/lib\/dpkg\/info\/[^/]+\.(md5sums|list)$/, read: installedByDpkg },
];

/**
 * A file whose hash is not the recorded one was edited, unless pip wrote it among the others: Debian ships wheels with
 * stale hashes. A wheel that was only unpacked has no INSTALLER.
 */
async function* installedByPip(members: Members, record: string, lines: string[]): AsyncGenerator<[string, string]> {
  if (!members.has(posix.join(record, "../INSTALLER"))) return;
  const site = posix.join(record, "../../");
  const files = lines.flatMap((line) => {
    const [, name, hash] = /^"?(.+?)"?,(?:sha256=([\w-]+))?,\d*$/.exec(line) ?? [];
    const path = name ? posix.join(site, name) : "";
    const file = members.get(path);
    if (file?.type !== "file") return [];
    const isIntact = !hash || Buffer.from(hash, "base64url").toString("hex") === file.sha256;
    return [{ path, isIntact, time: file.modifiedMs, isInside: path.startsWith(site) }];
  });
  const end = timeOf(members.get(record));
  const start = files.reduce(
    (first, { isIntact, isInside, time }) => (isIntact && isInside ? Math.min(first, time) : first),
    end,
  );
  for (const { path, isIntact, time, isInside } of files) {
    if (isIntact || (isInside && start <= time && time < end))
      yield [path, isInside ? site : `${posix.dirname(path)}/`];
  }
}

/** Files have their hashes in one record. Links and folders are only in the other. */
async function* installedByDpkg(members: Members, _: string, lines: string[]): AsyncGenerator<[string, string]> {
  for (const line of lines) {
    const [, hash, name = ""] = /^(?:(\w{32}) {2}|\/)(.+)$/.exec(line) ?? [];
    // On most systems /bin and /lib are links into /usr.
    const path = members.has(name) ? name : `usr/${name}`;
    const member = members.get(path);
    if (!member || (member.type === "file" && (!hash || hash !== (await digestOf(member.draft, "md5"))))) continue;
    yield [path, foldersOf(path).slice(0, 2).at(-1) ?? path];
  }
}

/** These managers record no hashes, so a package that this run installed keeps the files that are no newer than that. */
function nodeModulesOf(members: Members, path: string, member: Staged): string | undefined {
  const [, root, name = ""] = /^((?:.*?\/)??node_modules\/)((?:@[^/]+\/)?[^/]+)/.exec(path) ?? [];
  if (!root) return undefined;
  const isPackage = members.has(`${root}${name}/package.json`);
  // npm keeps no record of what it installs globally.
  if (root === GLOBAL_MODULES) return isPackage ? root : undefined;
  if (INSTALL_RECORDS.includes(name)) return root;
  const records = INSTALL_RECORDS.flatMap((record) => members.get(root + record) ?? []);
  const isManaged = isPackage || /^\.(bin|pnpm)$/.test(name) || member.type !== "file";
  return isManaged && records.some((record) => timeOf(member) <= timeOf(record)) ? root : undefined;
}

function timeOf(member?: Staged): number {
  return member && "modifiedMs" in member ? member.modifiedMs : 0;
}

function virtualenvOf(members: Members, path: string, member: Staged): string | undefined {
  const isIgnoreFile = member.type === "file" && /(^|\/)\.gitignore$/.test(path) && member.size < 200;
  const ignoresAll = isIgnoreFile && /^(#.*\n)?\*\s*$/.test(startOf(member.draft));
  const root = ignoresAll ? path.slice(0, -".gitignore".length) : VIRTUALENV_PART.exec(path)?.[1];
  return root !== undefined && members.has(`${root}pyvenv.cfg`) ? root : undefined;
}

/** uv and virtualenv tag a virtualenv, whose folder may be a project too. No tag makes the whole workspace a cache. */
function isCacheTag(members: Members, path: string, { draft }: StagedFile): boolean {
  if (!path.endsWith("/CACHEDIR.TAG") || /^(\.agents\/)?workspace\/[^/]+$/.test(path)) return false;
  return !members.has(posix.join(path, "../pyvenv.cfg")) && startOf(draft).startsWith(CACHE_SIGNATURE);
}

function storeOf(path: string): string | undefined {
  return STORES.map((store) => store.exec(path)?.[0]).find(Boolean);
}

/** Python's magic number ends in a line break. */
function bytecodeOf(path: string, member: Staged): string | undefined {
  const folder = /^((?:.*\/)?__pycache__\/)[^/]+\.pyc$/.exec(path)?.[1];
  return folder && member.type === "file" && startOf(member.draft).slice(2, 4) === "\r\n" ? folder : undefined;
}
