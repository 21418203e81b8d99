import * as z from "zod";
import type { Route } from "./route.ts";

type Schema = z.core.JSONSchema.BaseSchema;
/** Wraps a schema as the content of a request or a response. */
type Json = (schema: z.ZodType) => object;

const ErrorSchema = z.object({ error: z.object({ code: z.string(), message: z.string() }) });
const PARAMETER = /\{(\w+)\*?\}/g;
const LOCAL_REFERENCE = '"$ref":"#';

export function openApiDocument(routes: Route[], version: string): object {
  const schemas: Record<string, Schema> = {};
  const json: Json = (schema) => ({ "application/json": { schema: hoistIfRecursive(schemaOf(schema), schemas) } });
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = route.path.replace("{v}", "v1beta").replace(PARAMETER, "{$1}");
    paths[path] = { [route.method.toLowerCase()]: operationOf(route, path, json), ...paths[path] };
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
      schemas,
    },
  };
}

function operationOf(route: Route, path: string, json: Json): object {
  const { method, summary, isPublic, body, hasBinaryBody, query, response } = route;
  const contents = [response ?? []].flat().map((each) => (typeof each === "string" ? { [each]: {} } : json(each)));
  const bytes = hasBinaryBody ? { content: { "application/octet-stream": {} } } : undefined;
  return {
    operationId: `${method} ${path.replace(":", " action ")}`
      .toLowerCase()
      .match(/[a-z0-9]+/g)
      ?.join("_"),
    summary,
    security: isPublic ? [] : undefined,
    parameters: parametersOf(path, query),
    requestBody: body ? { required: !body.safeParse({}).success, content: json(body) } : bytes,
    responses: {
      200: response && { description: "Success", content: Object.assign({}, ...contents) },
      default: { $ref: "#/components/responses/Error" },
    },
  };
}

function parametersOf(path: string, query: z.ZodType | undefined): object[] {
  const { properties = {}, required = [] } = query ? schemaOf(query) : {};
  return [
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
  ];
}

/** Responses are also described as input, because they echo parts of requests and may gain fields later. */
function schemaOf(schema: z.ZodType): Schema {
  const { $schema: _, ...shown } = z.toJSONSchema(schema, { io: "input", unrepresentable: "any" });
  return shown;
}

/** References start at the document's root, so a recursive schema must move into `components`. */
function hoistIfRecursive(schema: Schema, components: Record<string, Schema>): Schema {
  const text = JSON.stringify(schema);
  if (!text.includes(LOCAL_REFERENCE)) return schema;
  const name = `Schema${Object.keys(components).length + 1}`;
  const address = `/components/schemas/${name}`;
  components[name] = JSON.parse(text.replaceAll(LOCAL_REFERENCE, () => LOCAL_REFERENCE + address));
  return { $ref: `#${address}` };
}
