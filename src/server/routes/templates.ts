import { CreateTemplateSchema, TemplateViewSchema, UpdateTemplateSchema } from "../../protocol/agent.ts";
import { PageQuerySchema } from "../../protocol/paging.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { resourceRoutes } from "../resource-routes.ts";
import type { Route } from "../route.ts";

export function templateRoutes({ templates }: Runtime): Route[] {
  return resourceRoutes("/{v}/agents/templates", templates, TemplateViewSchema, {
    create: { summary: "Save a template", body: CreateTemplateSchema },
    list: { summary: "List the newest version of each template", query: PageQuerySchema, plural: "agent_templates" },
    get: { summary: "Read a template, as NAME, NAME@latest or NAME@v1" },
    update: { summary: "Make a template's next version", body: UpdateTemplateSchema, query: UpdateMaskSchema },
    delete: { summary: "Delete a template and its versions" },
  });
}
