import * as fs from "node:fs/promises";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { copyPublic } from "./base-etc.ts";
import { ImageTree } from "./image-tree.ts";

/** There is no other user for apt to download as, and no init system for a package to start its service with. */
export function configureApt(root: ImageTree, withUsr = root): void {
  root.putFile("etc/apt/apt.conf.d/99berth", 'APT::Sandbox::User "root";\n');
  withUsr.putFile("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755);
}

const DPKG = "/var/lib/dpkg";
/** What is installed. Nothing comes from /etc/apt, whose sources and settings can hold a login. */
const RECORDS = ["status", "arch", "diversions", "alternatives", "triggers/ldconfig", "triggers/Unincorp"];
/** A private package's scripts can hold a token. The C library's keeps the linker's cache up to date. */
const PACKAGE_RECORD = /\.(list|shlibs)$|^format$|^libc-bin\.(postinst|triggers)$/;
const FOLDERS = [
  ...["etc/apt/keyrings", "etc/apt/preferences.d", "etc/apt/sources.list.d", "etc/apt/trusted.gpg.d"],
  ...["var/cache/apt/archives/partial", "var/cache/debconf", "var/lib/apt/lists/partial", "var/log/apt"],
  ...["var/lib/dpkg/info", "var/lib/dpkg/updates", "etc/default", "etc/profile.d"],
];

const OWN_FILES_PATH = "/etc/apt/own-files";
const OWN_FILES = `#!/bin/sh
# dpkg makes a hard link to each file that it replaces, which fails for the host's files. sed makes them the sandbox's own.
while read -r deb; do dpkg-query -L "$(dpkg-deb -W --showformat='\${Package}:\${Architecture}' "$deb")" 2>/dev/null; done |
  grep '^/' | LC_ALL=C xargs -rd '\\n' sh -c 'find "$@" -maxdepth 0 -type f ! -uid 0 -exec sed -i "" {} +' sh 2>/dev/null
exit 0
`;
/** Whatever apt keeps would be in every checkpoint. The host's packages have come without their files in /etc. */
const SETTINGS = `Acquire::Languages "none";
APT::Keep-Downloaded-Packages "false";
Dir::Cache::pkgcache "";
Dir::Cache::srcpkgcache "";
DPkg::Options { "--force-confmiss"; "--force-confdef"; "--force-confold"; };
DPkg::Pre-Install-Pkgs { "${OWN_FILES_PATH}"; };
`;

/** Lets apt add to the host's packages, from the distribution's public archive. */
export async function buildApt(base: string): Promise<void> {
  const root = join(base, "root");
  for (const folder of FOLDERS) await fs.mkdir(join(root, folder), { recursive: true });
  const ofPackages = (await fs.readdir(`${DPKG}/info`)).filter((name) => PACKAGE_RECORD.test(name));
  const records = [...RECORDS, ...ofPackages.map((name) => `info/${name}`)].map((name) => join(DPKG, name));
  await Promise.all(records.map((path) => copyPublic(path, join(root, path))));
  const tree = new ImageTree(root);
  configureApt(tree, new ImageTree(base));
  tree.putFile("etc/apt/apt.conf.d/98berth-host", SETTINGS);
  tree.putFile(OWN_FILES_PATH, OWN_FILES, 0o755);
  tree.putFile("etc/apt/sources.list", publicSources(await fs.readFile("/etc/os-release", "utf8").catch(() => "")));
  // Packages give files to the standard users and groups, and fail if those have no names.
  for (const name of ["passwd", "group"]) {
    const standard = await fs.readFile(`/usr/share/base-passwd/${name}.master`, "utf8").catch(() => "");
    await fs.appendFile(join(root, "etc", name), standard.replace(/^(root|nobody|nogroup):.*\n/gm, ""));
  }
}

/** A derivative gets the archive of the release that it names as its parent, if it names one. */
export function publicSources(osRelease: string, architecture = process.arch): string {
  const { ID, VERSION_CODENAME, UBUNTU_CODENAME, DEBIAN_CODENAME } = parseEnv(osRelease) as NodeJS.Dict<string>;
  const debian = ID === "debian" ? VERSION_CODENAME : DEBIAN_CODENAME;
  const line = (keyring: string, source: string): string =>
    `deb [signed-by=/usr/share/keyrings/${keyring}-archive-keyring.gpg] http://${source}\n`;
  if (UBUNTU_CODENAME) {
    const archive = architecture === "x64" ? "archive.ubuntu.com/ubuntu" : "ports.ubuntu.com/ubuntu-ports";
    const suites = ["", "-updates", "-security"].map((suffix) => UBUNTU_CODENAME + suffix);
    return suites.map((suite) => line("ubuntu", `${archive} ${suite} main restricted universe multiverse`)).join("");
  }
  const sources = debian ? [`debian ${debian}`, `debian ${debian}-updates`, `debian-security ${debian}-security`] : [];
  return sources.map((source) => line("debian", `deb.debian.org/${source} main`)).join("");
}
