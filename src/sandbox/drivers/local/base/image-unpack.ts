import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { PassThrough, pipeline, type Readable } from "node:stream";
import { buffer, text } from "node:stream/consumers";
import { createGunzip } from "node:zlib";
import { HELPER_ENV, removeTree } from "../host/system.ts";
import { isLayout, readLayout } from "./image-layout.ts";
import { ImageTree } from "./image-tree.ts";

const CHUNK_BYTES = 256 * 1024;
const OTHER_COMPRESSIONS = { zstd: /^28b52ffd/, xz: /^fd377a585a00/, bzip2: /^425a683.3141/ };

/** Makes the folder `root` from an image or a root filesystem, as a tar or a folder. Returns the image's variables. */
export async function unpackImage(source: string, root: string): Promise<Record<string, string>> {
  if (fs.statSync(source).isDirectory()) {
    const files = new ImageTree(source);
    if (isLayout(files)) return stackLayers(files, root);
    await copyFolder(source, newTree(root));
    return {};
  }
  const files = newTree(`${root}.archive`);
  await files.addLayer(await decompressed(source));
  if (!isLayout(files)) {
    fs.renameSync(files.root, root);
    return {};
  }
  const variables = await stackLayers(files, root);
  await removeTree(files.root);
  return variables;
}

function newTree(root: string): ImageTree {
  fs.mkdirSync(root);
  fs.chmodSync(root, 0o755);
  return new ImageTree(root);
}

async function stackLayers(layout: ImageTree, root: string): Promise<Record<string, string>> {
  const { layers, variables } = readLayout(layout);
  const tree = newTree(root);
  for (const { file, digest } of layers) await tree.addLayer(verified(await decompressed(file), digest));
  return variables;
}

async function* verified(tar: Readable, digest: string): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  for await (const chunk of tar) {
    hash.update(chunk);
    yield chunk;
  }
  if (`sha256:${hash.digest("hex")}` !== digest) throw new Error(`a layer does not match its digest ${digest}`);
}

async function decompressed(file: string): Promise<Readable> {
  const start = (await buffer(fs.createReadStream(file, { end: 5 }))).toString("hex");
  const [other] = Object.entries(OTHER_COMPRESSIONS).find(([, magic]) => magic.test(start)) ?? [];
  if (other) throw new Error(`it is compressed with ${other}, and only gzip is read`);
  const bytes = fs.createReadStream(file, { highWaterMark: CHUNK_BYTES });
  return start.startsWith("1f8b") ? pipeline(bytes, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}) : bytes;
}

/** By way of a tar, so that a folder meets the same rules. What is mounted in it, such as /proc, stays out. */
async function copyFolder(source: string, tree: ImageTree): Promise<void> {
  const options = ["--create", "--file=-", "--one-file-system", "--warning=no-file-ignored", "."];
  const tar = spawn("tar", options, { cwd: source, env: HELPER_ENV, stdio: ["ignore", "pipe", "pipe"] });
  // Node drops the output of a child that exits before anything reads it.
  const bytes = tar.stdout.pipe(new PassThrough());
  try {
    const [[status], said] = await Promise.all([once(tar, "exit"), text(tar.stderr), tree.addLayer(bytes)]);
    if (status !== 0) throw new Error(`not all of it can be read, so pack it as root (${said.split("\n")[0]})`);
  } finally {
    tar.kill();
    tar.stdout.destroy();
  }
}
