import { gzipSync } from "node:zlib";
import { startOrigin } from "./origin.ts";

export const UPDATED = "2026-03-02T08:00:00.000Z";

/** The part of Cloud Storage's JSON API that reads, with two objects to a page. */
export async function startBucketServer() {
  const buckets = new Map();
  let generations = 0;
  const origin = await startOrigin(["storage.googleapis.com"], (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, "https://storage.googleapis.com");
    const send = (status, body = { error: { code: status } }) =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
    const [, bucketName, encoded] = /^\/storage\/v1\/b\/([^/]+)\/o(?:\/([^/]+))?$/.exec(pathname) ?? [];
    const bucket = buckets.get(bucketName);
    if (!bucket) return send(404);
    const fault = bucket.faults.shift();
    if (fault) return fault === "reset" ? void request.socket.destroy() : send(fault);
    if (bucket.token && request.headers.authorization !== `Bearer ${bucket.token}`) return send(401);

    if (encoded === undefined) {
      const names = [...bucket.objects.keys()].filter((name) => name.startsWith(query.get("prefix") ?? "")).sort();
      const start = Number(query.get("pageToken"));
      const items = names.slice(start, start + 2).map((name) => bucket.objects.get(name).metadata);
      const nextPageToken = start + 2 < names.length ? String(start + 2) : undefined;
      return send(200, { items: items.length > 0 ? items : undefined, nextPageToken });
    }
    const object = bucket.objects.get(decodeURIComponent(encoded));
    if (!object || (query.has("generation") && query.get("generation") !== object.metadata.generation))
      return send(404);
    if (query.get("alt") !== "media") return send(200, object.metadata);
    const { contentEncoding } = object.metadata;
    const passesAsStored = contentEncoding && request.headers["accept-encoding"]?.includes("gzip");
    if (passesAsStored) response.setHeader("content-encoding", contentEncoding);
    response.end(passesAsStored ? object.stored : object.content);
  });

  /** With `token`, the bucket is private. `faults` are the first answers: each a status, "reset", or 0 for none. */
  function bucket(name, files = {}, { token, faults = [] } = {}) {
    const objects = new Map();
    /** `size` makes the listing claim another size. */
    const put = (path, content, { gzip = false, size } = {}) => {
      const stored = gzip ? gzipSync(content) : Buffer.from(content);
      const metadata = {
        name: path,
        size: String(size ?? stored.length),
        generation: String(++generations),
        updated: UPDATED,
        contentEncoding: gzip ? "gzip" : undefined,
      };
      objects.set(path, { content, stored, metadata });
    };
    for (const [path, content] of Object.entries(files)) put(path, content);
    buckets.set(name, { token, objects, faults });
    const downloads = () =>
      origin.requests.filter(({ url }) => url.includes(`/b/${name}/`) && url.includes("alt=media"));
    return { put, downloads: () => downloads().length };
  }

  return { ...origin, bucket };
}
