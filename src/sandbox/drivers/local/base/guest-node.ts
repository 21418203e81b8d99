import { constants } from "node:fs";
import * as fs from "node:fs/promises";
import { basename, join } from "node:path";
import { giveToSandbox, run } from "../host/system.ts";

/*
 * An image may have no Node, and a C library that Berth's own cannot use. On an image the guest therefore runs on a
 * copy of Berth's Node with every library that it loads, and `bin/start` begins it through the host's loader.
 */

const LOADER = /^\s*(\/\S*\/ld[-.]\S+) \(/m;

export async function fillGuestNode(folder: string): Promise<void> {
  const copy = (source: string, target: string): Promise<void> =>
    fs.copyFile(source, join(folder, target), constants.COPYFILE_FICLONE);
  for (const name of ["bin", "lib"]) await fs.mkdir(join(folder, name));
  await copy(process.execPath, "bin/node");
  // A static Node makes ldd fail.
  const listing = await run(["ldd", process.execPath]).catch(() => "");
  for (const [, name = "", path = ""] of listing.matchAll(/(\S+) => (\/.*) \(/g))
    await copy(path, `lib/${basename(name)}`);
  const loader = LOADER.exec(listing)?.[1];
  if (loader) await copy(loader, "lib/loader");
  const prefix = loader ? "/run/berth/lib/loader --library-path /run/berth/lib " : "";
  await fs.writeFile(join(folder, "bin/start"), `exec ${prefix}/run/berth/bin/node "$@"\n`);
  await giveToSandbox(join(folder, "bin"), join(folder, "lib"));
}
