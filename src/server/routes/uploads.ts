import { FileListSchema, UploadQuerySchema, UploadSessionQuerySchema } from "../../protocol/environment-files.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Uploads } from "../../runtime/environments/uploads/uploads.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function uploadRoutes({ uploads }: Runtime): Route[] {
  return [
    route({
      method: "PUT",
      path: "/upload/{v}/environments/{id}/files/{path*}",
      summary: "Upload a file or an archive, or start a resumable upload",
      query: UploadQuerySchema,
      hasBinaryBody: true,
      response: FileListSchema,
      async handle({ project, param, query: { uploadType, ...options }, request, signal }) {
        const target = { project, environment: param("id"), path: param("path"), ...options };
        const protocol = request.headers.get("x-goog-upload-protocol") ?? uploadType ?? "raw";
        if (protocol === "raw" || protocol === "media") {
          return { files: await uploads.whole(target, bodyOf(request), intHeader(request, "content-length"), signal) };
        }
        if (protocol !== "resumable") {
          throw new BerthError("invalid_request", 'X-Goog-Upload-Protocol must be "resumable" or "raw".');
        }
        const size =
          intHeader(request, "x-goog-upload-header-content-length") ?? intHeader(request, "x-upload-content-length");
        const url = `${publicBase(request)}/upload/v1beta/sessions?upload_id=${await uploads.start(target, size)}`;
        return new Response(null, {
          headers: { location: url, "x-goog-upload-url": url, "x-goog-upload-status": "active" },
        });
      },
    }),
    ...(["POST", "PUT"] as const).map((method) =>
      route({
        method,
        path: "/upload/{v}/sessions",
        summary: "Continue a resumable upload; its upload_id stands in for the key",
        isPublic: true,
        query: UploadSessionQuerySchema,
        hasBinaryBody: true,
        response: FileListSchema,
        handle: ({ query, request }) =>
          (request.headers.has("x-goog-upload-command") ? handleCommand : handleRange)(
            uploads,
            query.upload_id,
            request,
          ),
      }),
    ),
    route({
      method: "PUT",
      path: "/{v}/environments/{id}/files/{path*}",
      summary: "Always refused: uploads go to /upload",
      async handle() {
        throw new BerthError("invalid_request", "Uploads go to the same path with /upload in front of it.");
      },
    }),
  ];
}

/** The SDKs continue an upload with X-Goog-Upload-Command. */
async function handleCommand(uploads: Uploads, token: string, request: Request): Promise<Response> {
  const commands = (request.headers.get("x-goog-upload-command") ?? "").toLowerCase().split(/\s*,\s*/);
  if (!commands.every((command) => ["upload", "finalize", "query", "cancel"].includes(command))) {
    throw new BerthError("invalid_request", "X-Goog-Upload-Command takes upload, finalize, query and cancel.");
  }
  if (commands.includes("cancel")) {
    await uploads.cancel(token);
    return Response.json({}, { headers: { "x-goog-upload-status": "cancelled" } });
  }
  const offset = intHeader(request, "x-goog-upload-offset");
  const isUpload = commands.includes("upload");
  if (isUpload && offset === undefined) throw new BerthError("invalid_request", "X-Goog-Upload-Offset is required.");
  const content = isUpload ? { offset: offset ?? 0, bytes: bodyOf(request) } : undefined;
  const { received, files } = await uploads.continue(token, { content, finish: commands.includes("finalize") });
  const status = files ? "final" : "active";
  return Response.json(
    { files },
    { headers: { "x-goog-upload-status": status, "x-goog-upload-size-received": String(received) } },
  );
}

/** REST clients continue an upload with Content-Range. Without that header, the body is the whole file. */
async function handleRange(uploads: Uploads, token: string, request: Request): Promise<Response> {
  const range = request.headers.get("content-range");
  const match = /^bytes (?:(\d{1,15})-(\d{1,15})|\*)\/(?:(\d{1,15})|\*)$/.exec(range ?? "");
  const [, first, last, total] = match ?? [];
  const length = intHeader(request, "content-length");
  if (range && (!match || (first && length !== undefined && length !== Number(last) - Number(first) + 1))) {
    const message = 'Content-Range must be "bytes FIRST-LAST/TOTAL" and fit the body, or be "bytes */TOTAL".';
    throw new BerthError("invalid_request", message);
  }
  const { received, files } = await uploads.continue(token, {
    content: !range || first ? { offset: Number(first ?? 0), bytes: bodyOf(request) } : undefined,
    size: total ? Number(total) : undefined,
    finish: range ? "whenFull" : true,
  });
  if (files) return Response.json({ files });
  return new Response(null, { status: 308, headers: received > 0 ? { range: `bytes=0-${received - 1}` } : {} });
}

/** Cancelling the body would close the connection before an error could be sent. */
function bodyOf({ body }: Request): AsyncIterable<Uint8Array> | [] {
  return body?.values({ preventCancel: true }) ?? [];
}

function intHeader({ headers }: Request, name: string): number | undefined {
  const value = headers.get(name);
  if (value === null) return undefined;
  if (!/^\d{1,15}$/.test(value)) throw new BerthError("invalid_request", `The header ${name} must be a whole number.`);
  return Number(value);
}

/** Returns the URL that this client used. Forwarding headers are trusted, since only that client gets the URL. */
function publicBase({ url, headers }: Request): string {
  const own = new URL(url);
  const forwarded = (name: string): string | undefined =>
    headers.get(`x-forwarded-${name}`)?.split(",")[0]?.trim() ||
    new RegExp(`^[^,]*\\b${name}="?([^";,]+)`, "i").exec(headers.get("forwarded") ?? "")?.[1];
  const scheme = forwarded("proto") === "https" ? "https:" : own.protocol;
  return `${scheme}//${forwarded("host") ?? own.host}${forwarded("prefix") ?? ""}`.replace(/\/+$/, "");
}
