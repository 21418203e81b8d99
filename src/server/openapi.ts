import { z } from "zod";

import type { Route } from "./route.ts";

type Schema = z.core.JSONSchema.BaseSchema;

const ErrorSchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
const PARAMETER = /\{(\w+)\*?\}/g;

/** The OpenAPI 3.1 document of a route table. */
export function openApiDocument(routes: Route[], version: string): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = route.path.replace("{v}", "v1beta").replace(PARAMETER, "{$1}");
    paths[path] = { [route.method.toLowerCase()]: operationOf(route, path), ...paths[path] };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Berth", version, description: "Every path with /v1beta is also served with /v1." },
    security: [{ apiKey: [] }, { bearer: [] }],
    paths,
    components: {
      securitySchemes: {
        apiKey: { type: "apiKey", in: "header", name: "x-goog-api-key" },
        bearer: { type: "http", scheme: "bearer" },
      },
      responses: { Error: { description: "The cause and the fix", content: json(ErrorSchema) } },
    },
  };
}

function operationOf({ method, summary, isOpen, body, query, answer }: Route, path: string): object {
  const { properties = {}, required = [] } = query ? schemaOf(query) : {};
  const answers = [answer ?? []].flat().map((each) => (typeof each === "string" ? { [each]: {} } : json(each)));
  return {
    operationId: `${method} ${path}`
      .toLowerCase()
      .replace(/:/g, "_action_")
      .replace(/[\W_]+/g, "_")
      .replace(/_$/, ""),
    summary,
    security: isOpen ? [] : undefined,
    parameters: [
      ...[...path.matchAll(PARAMETER)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody: body && { required: !body.safeParse({}).success, content: json(body) },
    responses: {
      200: answer && { description: "Success", content: Object.assign({}, ...answers) },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

function json(schema: z.ZodType): object {
  return { "application/json": { schema: schemaOf(schema) } };
}

/** Answers too are shown as input: they echo parts of requests, and a later version may add fields to them. */
function schemaOf(schema: z.ZodType): Schema {
  const { $schema: _, ...shown } = z.toJSONSchema(schema, { io: "input" });
  return shown;
}
