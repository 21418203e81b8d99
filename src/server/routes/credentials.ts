import { CreateCredentialSchema, CredentialSchema, UpdateCredentialSchema } from "../../protocol/credential.ts";
import { PageQuerySchema } from "../../protocol/paging.ts";
import { UpdateMaskSchema } from "../../protocol/update-mask.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { resourceRoutes } from "../resource-routes.ts";
import type { Route } from "../route.ts";

export function credentialRoutes({ credentials }: Runtime): Route[] {
  return resourceRoutes("/{v}/credentials", credentials, CredentialSchema, {
    create: { summary: "Store a credential", body: CreateCredentialSchema },
    list: { summary: "List credentials", query: PageQuerySchema, plural: "credentials" },
    get: { summary: "Read a credential, without its secret" },
    update: { summary: "Change a credential", body: UpdateCredentialSchema, query: UpdateMaskSchema },
    delete: { summary: "Delete a credential" },
  });
}
