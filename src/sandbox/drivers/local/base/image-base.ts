import { spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { join } from "node:path";
import { BerthError, hasCode, messageOf } from "../../../../protocol/errors.ts";
import { giveToSandbox, HELPER_ENV, makeSandboxFolder, shortHash } from "../host/system.ts";
import { configureApt } from "./base-apt.ts";
import { configureChromium } from "./base-chromium.ts";
import { WRITTEN } from "./base-etc.ts";
import { ImageTree } from "./image-tree.ts";
import { unpackImage } from "./image-unpack.ts";

/** Raise this whenever what is built here changes. Environments may still run on what was built before. */
const LAYOUT = 2;
/** The guest loads this script of a base first. */
export const VARIABLES_SCRIPT = "variables.cjs";
const HOW_TO_SAVE =
  "Set BERTH_SANDBOX_IMAGE to the path of a root filesystem or a saved image, as from `docker save -o image.tar NAME`.";

const MOUNT_POINTS = ["dev", "proc", "run", "usr"];
const FOLDERS = { root: 0o700, tmp: 0o1777, workspace: 0o755 };
const REPLACED = ["hostname", "hosts", "resolv.conf"];

/** Names an image by the names, sizes and times of its files. `driverFolder` must not be among them. */
export function imageId(source: string, driverFolder: string): string {
  if (!fs.existsSync(source)) throw unusable(source, "no such file or folder can be reached");
  const path = fs.realpathSync(source);
  if (join(fs.realpathSync(driverFolder), "/").startsWith(join(path, "/"))) {
    throw unusable(source, "Berth's data folder is inside it");
  }
  // What cannot be read is reported when it is unpacked.
  const listing = spawnSync("find", [path, "-xdev", "-printf", "%p %y %m %s %T@ %l\\0"], {
    env: HELPER_ENV,
    encoding: "latin1",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (listing.error) throw listing.error;
  return shortHash([LAYOUT, listing.stdout]);
}

export async function fillFromImage(base: string, source: string): Promise<void> {
  const [root, usr] = [join(base, "root"), join(base, "usr")];
  try {
    const variables = await unpackImage(fs.realpathSync(source), root);
    adapt(new ImageTree(root));
    // Set once the guest runs, since one such as LD_PRELOAD or NODE_OPTIONS could keep it from starting.
    fs.writeFileSync(join(base, VARIABLES_SCRIPT), `Object.assign(process.env, ${JSON.stringify(variables)});\n`);
  } catch (cause) {
    throw unusable(source, messageOf(cause), cause);
  }
  fs.renameSync(join(root, "usr"), usr);
  for (const folder of [join(root, "usr"), join(base, "mask"), join(base, "below")]) makeSandboxFolder(folder);
  await giveToSandbox(root, usr, join(base, VARIABLES_SCRIPT));
}

function adapt(tree: ImageTree): void {
  const has = (path: string): boolean => fs.existsSync(tree.resolve(path));
  for (const name of MOUNT_POINTS) tree.putFolder(name);
  if (!has("bin/bash")) throw new Error("it has no /bin/bash, which every command needs");
  for (const [name, mode] of Object.entries(FOLDERS)) if (!has(name)) tree.putFolder(name, mode);
  for (const [name, content] of Object.entries(WRITTEN)) {
    if (REPLACED.includes(name) || !has(`etc/${name}`)) tree.putFile(`etc/${name}`, content);
  }
  configureChromium(tree);
  if (has("etc/apt")) configureApt(tree);
}

function unusable(source: string, reason: string, cause?: unknown): BerthError {
  const fix = hasCode(cause, "EACCES") ? "Make it readable by the user that runs Berth." : HOW_TO_SAVE;
  const message = `The sandbox image ${source} cannot be used: ${reason}.\n${fix}`;
  return new BerthError("failed_precondition", message, { cause });
}
