import type * as z from "zod";
import { EmptySchema, listBody, listSchema, type Page } from "../protocol/paging.ts";
import type { UpdateMaskSchema } from "../protocol/update-mask.ts";
import { type Route, route } from "./route.ts";

/** What the runtime offers for a resource that has Google's five standard methods. */
interface Resource<Create, Query, Update> {
  create(project: string, body: Create): Promise<object>;
  list(project: string, query: Query): Promise<Page<unknown>>;
  view(project: string, id: string): Promise<object>;
  update(project: string, id: string, changes: Update, mask?: string[]): Promise<object>;
  delete(project: string, id: string): Promise<void>;
}

interface Methods<Create, Query, Update> {
  create: { summary: string; body: z.ZodType<Create> };
  /** `plural` is the key of the list in the answer. */
  list: { summary: string; query: z.ZodType<Query>; plural: string };
  get: { summary: string };
  update: { summary: string; body: z.ZodType<Update>; query?: typeof UpdateMaskSchema };
  delete: { summary: string };
}

export function resourceRoutes<Create, Query, Update>(
  path: string,
  resource: NoInfer<Resource<Create, Query, Update>>,
  response: z.ZodType,
  methods: Methods<Create, Query, Update>,
): Route[] {
  const { plural, ...list } = methods.list;
  return [
    route({
      method: "POST",
      path,
      ...methods.create,
      response,
      handle: ({ project, body }) => resource.create(project, body),
    }),
    route({
      method: "GET",
      path,
      ...list,
      response: listSchema(plural, response),
      handle: async ({ project, query }) => listBody(plural, await resource.list(project, query)),
    }),
    route({
      method: "GET",
      path: `${path}/{id}`,
      ...methods.get,
      response,
      handle: ({ project, param }) => resource.view(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: `${path}/{id}`,
      ...methods.update,
      response,
      handle: ({ project, param, body, query }) => resource.update(project, param("id"), body, query?.update_mask),
    }),
    route({
      method: "DELETE",
      path: `${path}/{id}`,
      ...methods.delete,
      response: EmptySchema,
      handle: ({ project, param }) => resource.delete(project, param("id")).then(() => ({})),
    }),
  ];
}
