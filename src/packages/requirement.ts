import { posix } from "node:path";
import semver from "semver";
import type { RequiredSkill } from "../bundle/bundle.ts";
import { quoted } from "../bundle/text.ts";
import { BerthError } from "../protocol/errors.ts";

/** `id` is the same for every spelling, and holds no login. A path's is relative to the agent. */
export type Location =
  { kind: "git"; id: string; url: string; repository: string; folder: string } | { kind: "oci" | "path"; id: string };

/** With neither `range` nor `ref`, any release will do. */
export interface Requirement {
  name: string;
  location: Location;
  range?: string;
  /** A tag, branch, commit or digest. */
  ref?: string;
}

/** Whose file a requirement stands in. */
export interface Origin {
  label: string;
  location: Location;
  pin?: string;
}

export const COMMIT = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const URL_FORM = /^(?:git\+)?((https?|ssh|git|file):\/\/(?:([^/]*)@)?([^/]*))(\/.*)$/i;
const SCP_FORM = /^((?:\w[\w.-]*@)?(\w[\w.-]*):)(?!:|\/\/)(.+)$/;
const OCI_FORM = /^oci:\/\/([^/@\s]+)\/([^:@\s]+?)\/?(?:[:@](.+))?$/i;
const HOST = /^(\w[\w.-]*|\[[\da-f:]+\])(:\d+)?$/i;
const DEFAULT_PORTS: Record<string, string> = { https: ":443", http: ":80", ssh: ":22", git: ":9418" };
const FORMS = "Write https://HOST/REPO.git//FOLDER#^1.2, git@HOST:REPO.git#TAG, oci://HOST/NAME#^1.2 or ../FOLDER.";

export function isPath(from: string): boolean {
  return /^\.\.?([/\\#]|$)/.test(from);
}

export function parseRequirement({ name, from }: RequiredSkill, origin: Origin): Requirement {
  const refuse = (cause: string): never => {
    const shown = quoted(from.replace(/\/\/[^/]*@/, "//"), 200);
    throw new BerthError("invalid_request", `Cannot use the source ${shown}, from ${origin.label}. ${cause}`);
  };
  if (/\p{Cc}/u.test(from)) refuse("It has a control character.");
  const [, place = "", after] = /^([^#]*)(?:#(.*))?$/.exec(from) ?? [];
  const wanted = (text = after?.trim()): Pick<Requirement, "range" | "ref"> => {
    if (!text) return {};
    if (COMMIT.test(text.toLowerCase())) return { ref: text.toLowerCase() };
    if (semver.validRange(text)) return { range: text };
    return /^[^-\s~^<>=][^\s~^?*[\\]*$/.test(text)
      ? { ref: text }
      : refuse("What follows # is no range, tag or branch.");
  };

  if (isPath(place)) {
    const path = place.trim().replaceAll("\\", "/");
    const parent = origin.location;
    if (parent.kind === "git") {
      const location = gitLocation(parent.url, parent.repository, posix.join(parent.folder, path), refuse);
      return { name, location, ref: origin.pin };
    }
    if (parent.kind === "oci") refuse("A published skill has no folders around it. Its author must give a URL.");
    if (wanted().ref) refuse("A folder has no tags or branches. For a repository on this machine, write file:///PATH.");
    return { name, location: pathLocation(posix.join(parent.id, path)), ...wanted() };
  }
  const [, host, repository, tag] = OCI_FORM.exec(place.trim()) ?? [];
  if (host) {
    if (tag && after) refuse("It gives a version twice. Remove one.");
    return { name, location: { kind: "oci", id: `oci://${host.toLowerCase()}/${repository}` }, ...wanted(tag) };
  }
  const location = parseGit(place.trim().replace(/^github:([^/]+\/[^/]+)\/*/i, "https://github.com/$1//"), refuse);
  const isOnDisk = ({ kind, id }: Location): boolean => kind === "path" || id.startsWith("file:");
  if (isOnDisk(location) && !isOnDisk(origin.location)) refuse("A fetched skill cannot name a place on your disk.");
  return { name, location, ...wanted() };
}

export function pathLocation(path: string): Location {
  const normal = posix.normalize(path).replace(/\/$/, "");
  return { kind: "path", id: isPath(normal) ? normal : `./${normal}` };
}

/** Only known forms pass, so git is never handed a remote helper such as `ext::`, or something like an option. */
function parseGit(place: string, refuse: (cause: string) => never): Location {
  const url = URL_FORM.exec(place);
  const scp = url ? null : SCP_FORM.exec(place);
  const [start, scheme = "ssh", login = "", host = "", rest] = url
    ? url.slice(1)
    : [scp?.[1], "ssh", "", scp?.[2], scp?.[3]];
  const isFile = scheme.toLowerCase() === "file";
  if (!rest || /^-/.test(rest) || (isFile ? host + login !== "" : !HOST.test(host))) return refuse(FORMS);
  if (/:|%3a/i.test(login)) refuse("It holds a password. Remove that: git's own credential helper or SSH key is used.");
  if (!/^(\w[\w.@%+-]*)?$/.test(login)) refuse(FORMS);

  const [path = "", ...folders] = rest.split("//");
  const name = path
    .replace(/\/$/, "")
    .replace(/\/?\.git$/, "")
    .replace(/^\//, "");
  if (!name || name.includes("?")) refuse(FORMS);
  const port = DEFAULT_PORTS[scheme.toLowerCase()];
  const authority = (port && host.endsWith(port) ? host.slice(0, -port.length) : host).toLowerCase();
  return gitLocation(start + path, isFile ? `file:///${name}` : `${authority}/${name}`, folders.join("/"), refuse);
}

function gitLocation(url: string, repository: string, given: string, refuse: (cause: string) => never): Location {
  const folder = posix.join(".", given).replace(/\/$/, "").replace(/^\.$/, "");
  if (folder.split("/")[0] === "..") refuse("That folder lies outside the repository.");
  return { kind: "git", id: folder ? `${repository}//${folder}` : repository, url, repository, folder };
}

/** What is asked for, as messages show it. */
export function wantedText({ range, ref }: Pick<Requirement, "range" | "ref">): string {
  return range ?? (ref ? `#${shortPin(ref)}` : "(any version)");
}

export function shortPin(pin: string): string {
  return pin.replace(/^(?:sha256:)?([0-9a-f]{10})[0-9a-f]{30,}$/, "$1");
}

/** A version, or else the start of the commit, digest or hash. */
export function releaseText({ version, pin, hash }: { version?: string; pin?: string; hash?: string }): string {
  return version ?? shortPin(pin ?? hash ?? "");
}
