import { FileListSchema, FileQuerySchema } from "../../protocol/environment-files.ts";
import { listBody } from "../../protocol/paging.ts";
import type { Download } from "../../runtime/environments/files/files.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, type RouteContext, route } from "../route.ts";

export function fileRoutes({ environments, files }: Runtime): Route[] {
  return [
    route({
      method: "GET",
      path: "/{v}/environments/{id}/files/{path*}",
      summary: "List a folder, or with alt=media download a file or a tar of a folder",
      query: FileQuerySchema,
      response: [FileListSchema, "*/*"],
      async handle(call) {
        const { project, param, query } = call;
        const place = { project, environment: param("id"), path: param("path") };
        if (query.alt === "media") return attachment(await files.download(place, query.recursive), call);
        return listBody("files", await files.list(place, query));
      },
    }),
    route({
      method: "GET",
      path: "/berth/v1/environments/{id}/archive/{path*}",
      summary: "Download a file or a folder as a tar, which keeps modes",
      response: "application/x-tar",
      async handle(call) {
        const place = { project: call.project, environment: call.param("id"), path: call.param("path") };
        return attachment(await files.archive(place), call);
      },
    }),
    route({
      method: "GET",
      path: "/{v}/files/environment-{id}:download",
      summary: "Download all that differs from the base image",
      response: "application/x-tar",
      async handle(call) {
        const content = await environments.download(call.project, call.param("id"));
        return attachment({ content, name: "environment.tar", mimeType: "application/x-tar" }, call);
      },
    }),
  ];
}

/** An agent wrote the content, so a browser must never run it as a page of this origin. */
export function attachment(
  { content, name, mimeType, size }: Download,
  { request, signal }: RouteContext<unknown, unknown>,
): Response {
  if (signal.aborted || request.method === "HEAD") content.destroy();
  signal.addEventListener("abort", () => content.destroy());
  async function* chunks(): AsyncGenerator<Uint8Array> {
    let sent = 0;
    for await (const chunk of content) {
      sent += chunk.length;
      yield chunk;
    }
    if (sent < (size ?? 0)) throw new Error("The file shrank while it was being downloaded.");
  }
  const encodedName = encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
  return new Response(ReadableStream.from(chunks()), {
    headers: {
      "content-type": mimeType,
      ...(size === undefined ? { "transfer-encoding": "chunked" } : { "content-length": String(size) }),
      "content-disposition": `attachment; filename*=UTF-8''${encodedName}`,
      "content-security-policy": "sandbox",
      "x-content-type-options": "nosniff",
    },
  });
}
