import * as fs from "node:fs";
import { join } from "node:path";
import { giveToSandbox, IS_ROOT, makeSandboxFolder, run, SANDBOX_ID, shortHash } from "../host/system.ts";
import { buildApt } from "./base-apt.ts";
import { configureChromium } from "./base-chromium.ts";
import { buildEtc, copyPublic } from "./base-etc.ts";
import { buildRuntimes, HOST_GO } from "./base-runtimes.ts";
import { ImageTree } from "./image-tree.ts";

/*
 * A base that is made from the host has:
 *   root/  everything outside /usr
 *   usr/   the folders of the host's /usr without their files. A merged folder takes its owner from the top layer,
 *          so this skeleton makes /usr writable
 *   mask/  an empty file for each hidden folder. Between the skeleton and the host's /usr, it ends the merge
 *   below  a link to the host's /usr
 *
 * One that is unpacked from an image has the whole of its /usr in usr/, and nothing in mask/ and below/.
 */

/** Raise this whenever what is built here changes. */
const LAYOUT = 7;
const HIDDEN = ["local", "etc", "src"];
const FOLDERS = ["dev", "home", "mnt", "opt", "proc", "root", "run", "srv", "tmp", "usr", "workspace"];
const VAR_FOLDERS = ["cache", "lib", "log", "tmp"];
export const SYSTEM_FOLDERS = ["bin", "sbin", "lib", "lib32", "lib64"].filter((name) => fs.existsSync(`/${name}`));

/** Installing or removing a package changes at least one of these. */
const WITNESSES = [
  ...["/usr/bin", "/usr/lib", "/usr/share", "/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs"],
  ...["/var/lib/dpkg/status", "/var/lib/rpm/rpmdb.sqlite", "/usr/lib/sysimage/rpm/Packages.db"],
  ...["/var/lib/pacman/local", "/lib/apk/db/installed", process.execPath, HOST_GO],
];

/** Paths vanish while the host upgrades its packages, so only `mkdir` may fail this. */
const SKELETON = `umask 022
(cd /usr && find . -mindepth 1 \\( ${HIDDEN.map((name) => `-path ./${name}`).join(" -o ")} -o ! -type d -o ! -perm -005 \\) \
  -prune -o -print0 2>/dev/null) | xargs -0 mkdir -p`;

/** Names the host's present system and Node. It costs a dozen `stat` calls. */
export function hostBaseId(): string {
  const states = WITNESSES.map((path) => {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    return [path, stats?.mtimeMs, stats?.size];
  });
  return shortHash([LAYOUT, states]);
}

export async function fillFromHost(image: string): Promise<void> {
  const [root, usr, mask] = [join(image, "root"), join(image, "usr"), join(image, "mask")];
  for (const folder of [root, usr, mask]) makeSandboxFolder(folder);
  fs.symlinkSync("/usr", join(image, "below"));
  for (const name of HIDDEN) {
    fs.writeFileSync(join(mask, name), "");
    makeSandboxFolder(join(usr, name));
  }
  const hasApt = ["/usr/bin/apt-get", "/var/lib/dpkg/status"].every((path) => fs.existsSync(path));
  const ownFolders = ["local", ...(hasApt ? ["sbin"] : [])].map((name) => join(usr, name));
  for (const folder of ownFolders) makeSandboxFolder(folder);
  const owner = IS_ROOT ? { uid: SANDBOX_ID, gid: SANDBOX_ID } : {};
  const results = await Promise.allSettled([
    run(["bash", "--norc", "-c", SKELETON], { cwd: usr, ...owner }),
    buildRuntimes(join(usr, "local")),
    fillRoot(root).then(() => (hasApt ? buildApt(image) : undefined)),
  ]);
  for (const result of results) if (result.status === "rejected") throw result.reason;
  const copied = [root, mask, ...ownFolders];
  await run(["chmod", "-R", "u+w,a+rX", ...copied]);
  await giveToSandbox(...copied);
  for (const name of ["tmp", "var/tmp"]) fs.chmodSync(join(root, name), 0o1777);
}

async function fillRoot(root: string): Promise<void> {
  for (const name of FOLDERS) fs.mkdirSync(join(root, name));
  for (const name of VAR_FOLDERS) fs.mkdirSync(join(root, "var", name), { recursive: true });
  fs.symlinkSync("../run", join(root, "var/run"));
  // On most hosts these are links into /usr.
  for (const name of SYSTEM_FOLDERS) await copyPublic(`/${name}`, join(root, name));
  await buildEtc(join(root, "etc"));
  configureChromium(new ImageTree(root));
}
