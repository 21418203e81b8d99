type Schema = Record<string, unknown>;

/**
 * Some providers refuse the whole request for a schema with no `properties`, or with alternatives at its top. The
 * result offers every argument of every alternative, and the server judges the mix.
 */
export function flatSchema(root: Schema): Schema {
  const { $ref, anyOf, oneOf, allOf, not: _, ...schema } = root;
  const resolve = (branches: unknown[]): Schema[] => branches.flat().map((branch) => resolved(Object(branch), root));
  const always = resolve([schema, { $ref }, allOf]);

  const forms = new Map<string, Map<string, unknown>>();
  for (const { properties } of [...always, ...resolve([anyOf, oneOf])]) {
    for (const [name, form] of Object.entries(Object(properties))) {
      forms.set(name, (forms.get(name) ?? new Map()).set(JSON.stringify(form), form));
    }
  }
  const merged = [...forms].map(([name, all]) => [name, anyOne([...all.values()])]);
  const required = [...new Set(always.flatMap((branch) => branch.required ?? []))];
  const properties = { ...Object.fromEntries(merged), ...Object(schema.properties) };
  return { ...schema, properties, ...(required.length > 0 && { required }) };
}

function anyOne(forms: unknown[]): unknown {
  return forms.length > 1 ? { anyOf: forms } : forms[0];
}

/** Schemas that are made from classes keep each alternative under `$defs`. */
function resolved(branch: Schema, root: Schema): Schema {
  const [, section = "", name = ""] = /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(branch.$ref)) ?? [];
  return { ...Object(root[section])[name], ...branch };
}
