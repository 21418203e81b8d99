import { buffer } from "node:stream/consumers";
import { archiveOf } from "../../bundle/local-files.ts";
import { mendScript } from "../../bundle/scripts.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { KeptFile } from "../agents/bundles.ts";

const BATCH = 32;

/** Makes the scripts that an upload or a remote source has just put in a sandbox able to run there. */
export async function mendScripts(sandbox: Sandbox, files: KeptFile[]): Promise<void> {
  const waiting = files.filter(({ needsMending }) => needsMending);
  while (waiting.length > 0) {
    const entries = waiting.splice(0, BATCH).map(async ({ path, size }) => {
      const mended = mendScript(path, await buffer(await sandbox.read(path, { length: size })));
      return mended ? [{ path, ...mended, modifiedMs: Date.now() }] : [];
    });
    await sandbox.unpack("/", archiveOf((await Promise.all(entries)).flat()));
  }
}
