import * as z from "zod";
import { EmptySchema, PageQuerySchema } from "../../protocol/paging.ts";
import { CreateWebhookSchema, RotateSecretSchema, UpdateWebhookSchema, WebhookSchema } from "../../protocol/webhook.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { resourceRoutes } from "../resource-routes.ts";
import { type Route, route } from "../route.ts";

/** The SDKs use the first, and Google's REST samples the second. */
const ROTATE_PATHS = ["/{v}/webhooks/{id}:rotateSigningSecret", "/{v}/webhooks/{id}/rotate_secret"];

export function webhookRoutes({ webhooks }: Runtime): Route[] {
  return [
    ...resourceRoutes("/{v}/webhooks", webhooks, WebhookSchema, {
      create: { summary: "Register a webhook", body: CreateWebhookSchema },
      list: { summary: "List webhooks", query: PageQuerySchema, plural: "webhooks" },
      get: { summary: "Get a webhook" },
      update: { summary: "Change, enable or disable a webhook", body: UpdateWebhookSchema },
      delete: { summary: "Delete a webhook" },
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
