import { CreateCredentialSchema, UpdateCredentialSchema } from "../../protocol/credential.ts";
import { listBody, PageQuerySchema } from "../../protocol/paging.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function credentialRoutes({ credentials }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/credentials",
      body: CreateCredentialSchema,
      handle: ({ project, body }) => credentials.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/credentials",
      query: PageQuerySchema,
      handle: async ({ project, query }) => listBody("credentials", await credentials.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/credentials/{id}",
      handle: ({ project, param }) => credentials.get(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/credentials/{id}",
      body: UpdateCredentialSchema,
      query: UpdateMaskSchema,
      handle: ({ project, param, body, query }) => credentials.update(project, param("id"), body, query.update_mask),
    }),
    route({
      method: "DELETE",
      path: "/{v}/credentials/{id}",
      handle: ({ project, param }) => credentials.delete(project, param("id")).then(() => ({})),
    }),
  ];
}
