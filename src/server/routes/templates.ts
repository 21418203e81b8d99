import { CreateTemplateSchema, TemplateViewSchema, UpdateTemplateSchema } from "../../protocol/agent.ts";
import { EmptySchema, listBody, listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function templateRoutes({ templates }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/agents/templates",
      summary: "Save a template",
      body: CreateTemplateSchema,
      response: TemplateViewSchema,
      handle: ({ project, body }) => templates.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/agents/templates",
      summary: "List the newest version of each template",
      query: PageQuerySchema,
      response: listSchema("agent_templates", TemplateViewSchema),
      handle: async ({ project, query }) => listBody("agent_templates", await templates.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/agents/templates/{id}",
      summary: "Read a template, as NAME, NAME@latest or NAME@v1",
      response: TemplateViewSchema,
      handle: ({ project, param }) => templates.view(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/agents/templates/{id}",
      summary: "Make a template's next version",
      body: UpdateTemplateSchema,
      query: UpdateMaskSchema,
      response: TemplateViewSchema,
      handle: ({ project, param, body, query }) => templates.update(project, param("id"), body, query.update_mask),
    }),
    route({
      method: "DELETE",
      path: "/{v}/agents/templates/{id}",
      summary: "Delete a template and its versions",
      response: EmptySchema,
      handle: ({ project, param }) => templates.delete(project, param("id")).then(() => ({})),
    }),
  ];
}
