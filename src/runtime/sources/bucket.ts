import { posix } from "node:path";
import type { Source } from "../../protocol/environment.ts";
import { sha256 } from "../../protocol/sha256.ts";
import { BucketApi, type BucketObject, STORAGE_URL } from "./bucket-api.ts";
import { type BucketFile, copyObjects, MAX_BUCKET_BYTES, tooLarge } from "./bucket-copy.ts";
import { FetchFailure, type RemoteSource } from "./remote-source.ts";
import { isStorable, quoted, refuse, targetsFolder } from "./target.ts";

export const MAX_OBJECTS = 100_000;
const ADDRESS = /^gs:\/\/([a-z0-9][a-z0-9._-]{1,220}[a-z0-9])(?:\/(.*))?$/;

export function bucketSource(source: Source): RemoteSource {
  const [, bucket, name = ""] = ADDRESS.exec(source.source?.trim() ?? "") ?? [];
  if (!bucket || (name && !isPlainPath(name.replace(/\/$/, "")))) {
    refuse(source, 'its "source" is not the address of an object or folder, such as gs://BUCKET/data');
  }
  return {
    source,
    url: new URL(`${STORAGE_URL}/${bucket}/o`),
    async lookUp({ fetch, offline }) {
      const api = new BucketApi(fetch, bucket);
      const isFolder = name === "" || name.endsWith("/");
      const object = isFolder ? undefined : await api.find(name);
      if (object && object.size > MAX_BUCKET_BYTES) throw tooLarge();
      const files = object
        ? [{ ...object, path: targetsFolder(source) ? posix.basename(name) : "" }]
        : await filesUnder(api, isFolder ? name : `${name}/`);
      const listing = JSON.stringify([bucket, files.map((file) => [file.name, file.generation, file.path])]);
      return {
        id: sha256(listing),
        download: (target) => offline((sandbox) => copyObjects(api, files, sandbox, target)),
      };
    },
  };
}

async function filesUnder(api: BucketApi, prefix: string): Promise<BucketFile[]> {
  const files: BucketFile[] = [];
  let objects = 0;
  let bytes = 0;
  for await (const object of api.list(prefix)) {
    bytes += object.size;
    if (bytes > MAX_BUCKET_BYTES) throw tooLarge();
    if (++objects > MAX_OBJECTS) throw new FetchFailure(`it has over ${MAX_OBJECTS} objects. Name a smaller folder`);
    // Consoles make such an object to stand for a folder.
    if (!object.name.endsWith("/")) files.push(fileOf(object, prefix));
  }
  if (files.length === 0) throw new FetchFailure("it holds no objects. Check the path and its letter case");

  const paths = new Set(files.map(({ path }) => path));
  for (const { path } of files) {
    for (let folder = posix.dirname(path); folder !== "."; folder = posix.dirname(folder)) {
      if (paths.has(folder)) throw new FetchFailure(`${quoted(prefix + folder)} is an object and a folder. Rename one`);
    }
  }
  return files;
}

function fileOf(object: BucketObject, prefix: string): BucketFile {
  const path = object.name.slice(prefix.length);
  if (object.name.startsWith(prefix) && isPlainPath(path)) return { ...object, path };
  throw new FetchFailure(`the name of the object ${quoted(object.name)} cannot be a file's. Rename it`);
}

/** An object's name is any text, so it can hold `..` as well. */
function isPlainPath(path: string): boolean {
  return isStorable(path) && !/\p{Cs}/u.test(path) && path.split("/").every((name) => !/^\.{0,2}$/.test(name));
}
