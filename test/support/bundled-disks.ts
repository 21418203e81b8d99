import { copyFileSync, cpSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { packagePath } from "../../src/settings/package-path.ts";
import { GUEST_PATH } from "./sandbox.ts";

/** Puts sandbox-process.ts and the guest into a folder, for a user who cannot read the checkout. */
export function bundleDisks(home: string) {
  const [program, guestPath] = ["disks.mjs", "guest.cjs"].map((name) => join(home, name));
  const entryPoints = [packagePath("test/support/sandbox-process.ts")];
  // SQLite has a native part, which cannot be bundled.
  buildSync({ entryPoints, outfile: program, bundle: true, platform: "node", format: "esm", external: ["libsql"] });
  for (const name of ["libsql", "@libsql", "@neon-rs", "detect-libc"])
    cpSync(packagePath(`node_modules/${name}`), join(home, "node_modules", name), { recursive: true });
  copyFileSync(GUEST_PATH, guestPath);
  return { program, guestPath };
}
