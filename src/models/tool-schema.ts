type Schema = Record<string, unknown>;

const HOLDS_SCHEMAS = /^(items|prefixItems|additionalProperties|anyOf|oneOf|allOf|not|if|then|else)$/;
const HOLDS_NAMED_SCHEMAS = /^(properties|patternProperties|\$defs|definitions)$/;

/** Allows the same arguments. OpenAI, and Gemini behind a gateway, refuse a request in which an array has no `items`. */
export function portableSchema({ $schema: _, ...schema }: Schema): Schema {
  return withItems(schema) as Schema;
}

function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems);
  if (typeof schema !== "object" || schema === null) return schema;
  const copy = mapValues(schema, (value, keyword) => {
    if (HOLDS_NAMED_SCHEMAS.test(keyword)) return mapValues(Object(value), withItems);
    return HOLDS_SCHEMAS.test(keyword) ? withItems(value) : value;
  });
  if ([copy.type].flat().includes("array")) copy.items ??= {};
  return copy;
}

function mapValues(object: object, change: (value: unknown, key: string) => unknown): Schema {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
