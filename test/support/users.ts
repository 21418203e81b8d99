import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, mkdtempSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { IS_ROOT, removeTree } from "../../src/sandbox/drivers/local/host/system.ts";
import { packagePath } from "../../src/settings/package-path.ts";
import { shareBaseImages } from "./sandbox.ts";

const ORDINARY_ID = 61_236;
export const THIS_USER = IS_ROOT ? "root" : "this user";
export const ORDINARY_USER = "an ordinary user";
/** Only root can play both parts, and CI runs as root. */
export const USERS = IS_ROOT ? [THIS_USER, ORDINARY_USER] : [THIS_USER];

/** A temporary home of one of `USERS`. `options` make the helpers of cli.ts start Berth as that user. */
export function homeOf(user: string) {
  const home = mkdtempSync(join(tmpdir(), "berth-home-"));
  const isOrdinary = user === ORDINARY_USER;
  const give = (...paths: string[]) => {
    if (isOrdinary) execFileSync("chown", ["-hR", `${ORDINARY_ID}:${ORDINARY_ID}`, ...paths]);
  };
  chmodSync(home, 0o755);
  if (isOrdinary) mkdirSync(join(home, "berth"));
  give(home);
  // The checkout may be in a home that is closed to the user, so a private mount shows it elsewhere.
  const drop = `mount --bind "$0" "$1" && shift && exec setpriv --reuid=${ORDINARY_ID} --regid=${ORDINARY_ID} --clear-groups "$@"`;
  const wrapper = ["unshare", "--mount", "sh", "-c", drop, packagePath(""), join(home, "berth")];
  return {
    home,
    dataDir: join(home, "data"),
    options: isOrdinary ? { wrapper, bin: join(home, "berth/bin/berth.js") } : {},
    /** Makes the user the owner of these, with all that is below them. */
    give,
    /** Spares a data folder the building of a base image. */
    shareBases(dataDir: string) {
      if (!isOrdinary) return void shareBaseImages(join(dataDir, "sandboxes"));
      const cache = join(tmpdir(), `berth-test-bases-${ORDINARY_ID}`);
      if (mkdirSync(cache, { recursive: true })) give(cache);
      mkdirSync(join(dataDir, "sandboxes"), { recursive: true });
      symlinkSync(cache, join(dataDir, "sandboxes/bases"));
      give(dataDir);
    },
    remove: () => removeTree(home),
  };
}
