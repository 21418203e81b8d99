import { CreateCredentialSchema, CredentialSchema, UpdateCredentialSchema } from "../../protocol/credential.ts";
import { EmptySchema, listBody, listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

export function credentialRoutes({ credentials }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/credentials",
      summary: "Store a credential",
      body: CreateCredentialSchema,
      response: CredentialSchema,
      handle: ({ project, body }) => credentials.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/credentials",
      summary: "List credentials",
      query: PageQuerySchema,
      response: listSchema("credentials", CredentialSchema),
      handle: async ({ project, query }) => listBody("credentials", await credentials.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/credentials/{id}",
      summary: "Read a credential, without its secret",
      response: CredentialSchema,
      handle: ({ project, param }) => credentials.get(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/credentials/{id}",
      summary: "Change a credential",
      body: UpdateCredentialSchema,
      query: UpdateMaskSchema,
      response: CredentialSchema,
      handle: ({ project, param, body, query }) => credentials.update(project, param("id"), body, query.update_mask),
    }),
    route({
      method: "DELETE",
      path: "/{v}/credentials/{id}",
      summary: "Delete a credential",
      response: EmptySchema,
      handle: ({ project, param }) => credentials.delete(project, param("id")).then(() => ({})),
    }),
  ];
}
