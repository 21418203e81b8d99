import * as fs from "node:fs/promises";
import { dirname, join } from "node:path";
import { AGENT_EMAIL, GATEWAY_ADDRESS } from "../../../../guest/messages.ts";
import { hasCode } from "../../../../protocol/errors.ts";

/**
 * What programs in /usr need from the host's /etc. An allowlist, because files such as pip.conf, npmrc and gitconfig
 * can be readable to all and still hold a token.
 */
const COPIED = [
  ...["alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "os-release", "debian_version"],
  ...["ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates/extracted"],
  ...["pki/ca-trust/extracted", "pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "crypto-policies"],
  ...["protocols", "services", "mime.types", "magic", "locale.alias", "terminfo", "fonts", "groff", "papersize"],
  ...["matplotlibrc", "texmf", "xml", "sgml", "libreoffice", "ghostscript", "maven/m2.conf", "maven/logging"],
];
const COPIED_BY_VERSION = /^(python3[\d.]*|java(-\d+-openjdk)?|ImageMagick-\d+)$/;
const SECRET_NAME = /\.(key|password)$/;

export const WRITTEN = {
  passwd: "root:x:0:0:root:/root:/bin/bash\nnobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin\n",
  group: "root:x:0:\nnogroup:x:65534:\n",
  hostname: "sandbox\n",
  hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
  "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
  "resolv.conf": `nameserver ${GATEWAY_ADDRESS}\n`,
  gitconfig: `[user]\n\tname = Berth agent\n\temail = ${AGENT_EMAIL}\n`,
};

export async function buildEtc(etc: string): Promise<void> {
  await fs.mkdir(etc);
  const versioned = (await fs.readdir("/etc")).filter((name) => COPIED_BY_VERSION.test(name));
  await Promise.all([...COPIED, ...versioned].map((name) => copyPublic(join("/etc", name), join(etc, name))));
  for (const [name, content] of Object.entries(WRITTEN)) await fs.writeFile(join(etc, name), content);
  await fs.symlink("../proc/self/mounts", join(etc, "mtab"));
  // Without it, each Node that makes a date opens every file in the zone database.
  await fs.symlink("/usr/share/zoneinfo/UTC", join(etc, "localtime"));
}

/** Copies what exists and every user of the host may read. Links are copied as links. */
export async function copyPublic(source: string, target: string): Promise<void> {
  const stats = await fs.lstat(source).catch(() => undefined);
  if (!stats || !(stats.mode & fs.constants.S_IROTH) || SECRET_NAME.test(source)) return;
  await fs.mkdir(stats.isDirectory() ? target : dirname(target), { recursive: true });
  try {
    if (stats.isSymbolicLink()) await fs.symlink(await fs.readlink(source), target);
    else if (stats.isFile()) await fs.copyFile(source, target);
    else if (stats.isDirectory()) {
      await Promise.all((await fs.readdir(source)).map((name) => copyPublic(join(source, name), join(target, name))));
    }
  } catch (error) {
    // The host may be upgrading its packages. That also changes the base's id, so a new one is built afterwards.
    if (!hasCode(error, "ENOENT")) throw error;
  }
}
