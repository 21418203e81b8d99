import * as z from "zod";
import type { Runtime } from "../../src/runtime/runtime.ts";
import type { Route } from "../../src/server/route.ts";
import { allRoutes } from "../../src/server/routes/all.ts";

function table(routes: Route[]): string {
  const rows = routes.map(({ method, path, summary, isPublic, query }) => {
    const names = query ? Object.keys(z.toJSONSchema(query, { io: "input" }).properties ?? {}) : [];
    const parameters = names.map((name) => `\`${name}\``).join(", ");
    return `| \`${method} ${path}\` | ${summary}${isPublic ? " (needs no key)" : ""} | ${parameters} |`;
  });
  return ["| Route | Does | Query |", "| --- | --- | --- |", ...rows].join("\n");
}

export function routesPage(): string {
  // Only the handlers use the runtime, and none is called. A route with no response always refuses.
  const routes = allRoutes({} as Runtime).filter(({ response }) => response);
  const isGoogles = ({ path }: Route): boolean => path.includes("{v}") || path.startsWith("/.well-known/");
  return `# Routes

\`{v}\` is \`v1beta\` or \`v1\`. \`GET /berth/v1/openapi.json\` has the schemas, and [Compatibility](compatibility.md) lists what
differs from Google. The web console signs in through routes under \`/berth/v1/console/\`, which are not for other clients.

## Google's

${table(routes.filter(isGoogles))}

## Berth's own

${table(routes.filter((route) => !isGoogles(route)))}
`;
}
