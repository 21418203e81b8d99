import type { Context } from "hono";
import type { z } from "zod";
import { validate } from "../protocol/validate.ts";
import type { Authenticate } from "./authenticate.ts";
import { readJsonBody } from "./json-body.ts";

export interface RouteContext<Body, Query> {
  /** This is empty on a public route. */
  project: string;
  body: Body;
  query: Query;
  /** Reads a path parameter. */
  param(name: string): string;
  /** The body is unread if the route declares no schema for it. */
  request: Request;
  /** This aborts when the client disconnects before the response is complete. */
  signal: AbortSignal;
}

interface Description<Body = unknown, Query = unknown> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** `/{v}` stands for each API version, `{name}` for a parameter, and a last `{name*}` for the rest, if any. */
  path: string;
  summary: string;
  /** A public route needs no API key. */
  isPublic?: boolean;
  body?: z.ZodType<Body>;
  /** This tells the OpenAPI document that the handler reads a body that is not JSON. */
  hasBinaryBody?: boolean;
  query?: z.ZodType<Query>;
  /** The OpenAPI document shows this schema or media type. A route that always fails has none. */
  response?: z.ZodType | string | (z.ZodType | string)[];
}

interface Definition<Body, Query> extends Description<Body, Query> {
  /** A value is sent as JSON, with status 200: the SDKs throw on any other success. */
  handle(call: RouteContext<Body, Query>): Promise<object>;
}

export interface Route extends Description {
  respond(context: Context, authenticate: Authenticate): Promise<Response>;
}

export function route<Body = undefined, Query = undefined>({ handle, ...description }: Definition<Body, Query>): Route {
  const { path, isPublic, body, query } = description;
  return {
    ...description,
    async respond(context, authenticate) {
      const request = context.req.raw;
      context.set("route", path);
      const project = isPublic ? "" : await authenticate(context);
      context.set("project", project || undefined);
      const result = await handle({
        project,
        body: (body && validate(body, await readJsonBody(request))) as Body,
        query: (query && validate(query, context.req.query())) as Query,
        param: pathParameters(path, context),
        request,
        signal: request.signal,
      });
      return result instanceof Response ? result : context.json(result);
    },
  };
}

const SEGMENT_WITH_PARAMETER = /(?<=\/)([^/{]*)\{(\w+)\}([^/]*)/g;
const REST = /\/\{(\w+)\*\}$/;

/** Hono's parameters take whole segments, so one such as `{id}:ping` is matched by pattern and trimmed afterwards. */
export function honoPaths(path: string): string[] {
  const head = path
    .replace(REST, "")
    .replace(SEGMENT_WITH_PARAMETER, (_, prefix, name, suffix) =>
      prefix || suffix ? `:${name}{${prefix}[^/]+${suffix}}` : `:${name}`,
    );
  const rest = REST.exec(path)?.[1];
  return rest ? [head, `${head}/`, `${head}/:${rest}{.+}`] : [head];
}

function pathParameters(path: string, context: Context): (name: string) => string {
  return (name) => {
    const [, prefix = "", , suffix = ""] = [...path.matchAll(SEGMENT_WITH_PARAMETER)].find((m) => m[2] === name) ?? [];
    const segment = context.req.param(name) ?? "";
    return segment.slice(prefix.length, segment.length - suffix.length);
  };
}
