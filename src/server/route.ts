import type { Context } from "hono";
import type { z } from "zod";
import { validate } from "../protocol/validate.ts";
import { readJsonBody } from "./json-body.ts";

export interface Call<Body, Query> {
  project: string;
  body: Body;
  query: Query;
  /** A part of the path, by the name that it has there. */
  param(name: string): string;
  /** Aborted when the client goes away before the answer is complete. */
  signal: AbortSignal;
}

interface Definition<Body, Query> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** `/{v}` stands for each API version, and `{name}` for a parameter. */
  path: string;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  /** A value is sent as JSON, with status 200: the SDKs throw on any other success. */
  handle(call: Call<Body, Query>): Promise<object>;
}

export interface Route {
  method: string;
  path: string;
  respond(context: Context, project: string): Promise<Response>;
}

export function route<Body = undefined, Query = undefined>(definition: Definition<Body, Query>): Route {
  const { method, path, body, query, handle } = definition;
  return {
    method,
    path,
    async respond(context, project) {
      const answer = await handle({
        project,
        body: (body && validate(body, await readJsonBody(context.req.raw))) as Body,
        query: (query && validate(query, context.req.query())) as Query,
        param: pathParameters(path, context),
        signal: context.req.raw.signal,
      });
      return answer instanceof Response ? answer : context.json(answer);
    },
  };
}

const SEGMENT_WITH_PARAMETER = /(?<=\/)([^/{]*)\{(\w+)\}([^/]*)/g;

/** Hono's parameters take whole segments, so one such as `{id}:ping` is matched by pattern and trimmed afterwards. */
export function honoPath(path: string): string {
  return path.replace(SEGMENT_WITH_PARAMETER, (_, prefix, name, suffix) =>
    prefix || suffix ? `:${name}{${prefix}[^/]+${suffix}}` : `:${name}`,
  );
}

function pathParameters(path: string, context: Context): (name: string) => string {
  return (name) => {
    const [, prefix = "", , suffix = ""] = [...path.matchAll(SEGMENT_WITH_PARAMETER)].find((m) => m[2] === name) ?? [];
    const segment = context.req.param(name) ?? "";
    return segment.slice(prefix.length, segment.length - suffix.length);
  };
}
