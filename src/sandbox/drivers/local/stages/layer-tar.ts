import { once } from "node:events";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { Readable, Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Part } from "./layer-store.ts";
import { quote, spawnStage } from "./outer-stage.ts";

/*
 * GNU tar runs in an outer stage. There no file mode hides anything, every file is root's whoever runs Berth, and a
 * link leads to nothing of the host's. A deletion is a device 0:0 or a user.overlay attribute, and tar keeps both.
 */

/** Tar can pack a path that is longer than the kernel takes, but could never unpack it. */
export const MAX_PATH_BYTES = 4000;
const TOO_LONG = "too long\n";
const ATTRIBUTES = "--xattrs --xattrs-include='user.*' --numeric-owner";

/** One part of a frozen layer. `onOmission` is called if it has paths over the limit. */
export async function* packPart(
  folder: string,
  layer: string,
  part: Part,
  onOmission: () => void,
): AsyncGenerator<Buffer> {
  const tar = start(
    folder,
    `set -o pipefail; cd ${quote(`${layer}/${part}`)}
    find . -path '${"?".repeat(MAX_PATH_BYTES + 2)}*' -prune -fprintf /tmp/omitted x -o ! -type s -print0 |
      tar --create --file=- --format=posix --sparse ${ATTRIBUTES} --no-recursion --no-unquote --null --files-from=-
    if [[ -s /tmp/omitted ]]; then printf ${quote(TOO_LONG)} >&2; fi`,
  );
  try {
    tar.stdin.end();
    yield* tar.stdout;
    const complaint = await tar.complaint;
    if (complaint === TOO_LONG) onOmission();
    else if (complaint) throw new Error(complaint.trim());
  } finally {
    await tar.stop();
  }
}

/** Fills one part of an empty layer. */
export async function unpackPart(
  folder: string,
  layer: string,
  part: Part,
  bytes: AsyncIterable<Buffer>,
): Promise<void> {
  const tar = start(
    folder,
    `cd ${quote(`${layer}/${part}`)}
    tar --extract --file=- --preserve-permissions --no-same-owner ${ATTRIBUTES} --warning=no-timestamp
    cat >/dev/null`,
  );
  const [fed] = await Promise.allSettled([pipeline(bytes, tar.stdin)]);
  const complaint = await tar.complaint;
  if (complaint) throw new Error(complaint.trim());
  if (fed.status === "rejected") throw fed.reason;
}

interface Tar {
  stdin: Writable;
  stdout: Readable;
  /** Empty after a clean exit. A warning counts, since an attribute that is dropped brings deleted files back. */
  complaint: Promise<string>;
  stop(): Promise<void>;
}

function start(folder: string, script: string): Tar {
  // No base image is needed, so none is built.
  const child = spawnStage({ folder, base: realpathSync(join(folder, "layers")), script }, "pipe");
  const { stdin, stdout, stderr } = child as { stdin: Writable; stdout: Readable; stderr: Readable };
  const complaint = Promise.all([once(child, "exit"), text(stderr)]).then(
    ([[status], said]) => said.slice(0, 1000) || (status === 0 ? "" : `tar failed with status ${status}.`),
    String,
  );
  return {
    stdin,
    stdout,
    complaint,
    async stop() {
      child.kill("SIGKILL");
      await complaint;
    },
  };
}
