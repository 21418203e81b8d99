import * as z from "zod";
import { EmptySchema, listBody, PageQuerySchema } from "../../protocol/paging.ts";
import { CreateWebhookSchema, RotateSecretSchema, UpdateWebhookSchema, WebhookSchema } from "../../protocol/webhook.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";

/** The SDKs use the first, and Google's REST samples the second. */
const ROTATE_PATHS = ["/{v}/webhooks/{id}:rotateSigningSecret", "/{v}/webhooks/{id}/rotate_secret"];

export function webhookRoutes({ webhooks }: Runtime): Route[] {
  return [
    route({
      method: "POST",
      path: "/{v}/webhooks",
      summary: "Register a webhook",
      body: CreateWebhookSchema,
      response: WebhookSchema,
      handle: ({ project, body }) => webhooks.create(project, body),
    }),
    route({
      method: "GET",
      path: "/{v}/webhooks",
      summary: "List webhooks",
      query: PageQuerySchema,
      response: z.object({ webhooks: z.array(WebhookSchema), next_page_token: z.string().optional() }),
      handle: async ({ project, query }) => listBody("webhooks", await webhooks.list(project, query)),
    }),
    route({
      method: "GET",
      path: "/{v}/webhooks/{id}",
      summary: "Get a webhook",
      response: WebhookSchema,
      handle: ({ project, param }) => webhooks.get(project, param("id")),
    }),
    route({
      method: "PATCH",
      path: "/{v}/webhooks/{id}",
      summary: "Change, enable or disable a webhook",
      body: UpdateWebhookSchema,
      response: WebhookSchema,
      handle: ({ project, param, body }) => webhooks.update(project, param("id"), body),
    }),
    route({
      method: "DELETE",
      path: "/{v}/webhooks/{id}",
      summary: "Delete a webhook",
      response: EmptySchema,
      handle: ({ project, param }) => webhooks.delete(project, param("id")).then(() => ({})),
    }),
    route({
      method: "POST",
      path: "/{v}/webhooks/{id}:ping",
      summary: "Send a webhook a test event",
      response: EmptySchema,
      handle: ({ project, param }) => webhooks.ping(project, param("id")).then(() => ({})),
    }),
    ...ROTATE_PATHS.map((path) =>
      route({
        method: "POST",
        path,
        summary: "Give a webhook a new signing secret",
        body: RotateSecretSchema,
        response: z.object({ secret: z.string() }),
        handle: ({ project, param, body }) => webhooks.rotate(project, param("id"), body),
      }),
    ),
    route({
      method: "GET",
      path: "/.well-known/jwks.json",
      summary: "Get the key that signs a request's own webhooks",
      isPublic: true,
      response: z.object({ keys: z.array(z.record(z.string(), z.string())) }),
      handle: () => webhooks.publicKeys(),
    }),
  ];
}
