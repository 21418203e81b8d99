import * as z from "zod";
import {
  BranchRequestSchema,
  CheckpointSchema,
  DiffQuerySchema,
  UndoRequestSchema,
  UndoSchema,
} from "../../protocol/checkpoint.ts";
import { InteractionSchema } from "../../protocol/interaction.ts";
import { listBody, listSchema, PageQuerySchema } from "../../protocol/paging.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { type Route, route } from "../route.ts";
import { attachment } from "./files.ts";

export function checkpointRoutes({ checkpoints, interactions, repositories, undo, branch }: Runtime): Route[] {
  return [
    route({
      method: "GET",
      path: "/berth/v1/interactions/{id}/checkpoints",
      summary: "List the files that each step added, modified or deleted",
      query: PageQuerySchema,
      response: listSchema("checkpoints", CheckpointSchema),
      handle: async ({ project, param, query }) =>
        listBody("checkpoints", await checkpoints.list(project, param("id"), query)),
    }),
    route({
      method: "GET",
      path: "/berth/v1/interactions/{id}/diff",
      summary: "Compare the files at two steps, as git would; by default, the whole run",
      query: DiffQuerySchema,
      response: "text/plain",
      async handle(call) {
        const content = await checkpoints.diff(call.project, call.param("id"), call.query);
        return attachment({ content, name: "changes.diff", mimeType: "text/plain; charset=utf-8" }, call);
      },
    }),
    route({
      method: "GET",
      path: "/berth/v1/environments/{id}/patch",
      summary: "Get all that has changed in a repository since it was supplied, for `git apply`",
      query: z.object({ path: z.string().optional() }),
      response: "text/plain",
      async handle(call) {
        const { patch, release } = await repositories.work(call.project, call.param("id"), call.query.path);
        const content = patch().once("close", release);
        return attachment({ content, name: "changes.patch", mimeType: "text/plain; charset=utf-8" }, call);
      },
    }),
    route({
      method: "POST",
      path: "/berth/v1/interactions/{id}:undo",
      summary: "Put the environment's files back as they were after a step; by default, before the run",
      body: UndoRequestSchema,
      response: UndoSchema,
      handle: ({ project, param, body, signal }) => undo(project, param("id"), body.step, signal),
    }),
    route({
      method: "POST",
      path: "/berth/v1/interactions/{id}:branch",
      summary: "Start a background run in a new environment, from the files and the conversation after a step",
      body: BranchRequestSchema,
      response: InteractionSchema,
      handle: async ({ project, param, body }) => interactions.view(await branch(project, param("id"), body)),
    }),
  ];
}
