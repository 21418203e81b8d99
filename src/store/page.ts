import { type SelectQueryBuilder, sql } from "kysely";
import * as z from "zod";
import { BerthError } from "../protocol/errors.ts";
import { tryParseJson } from "../protocol/json.ts";
import type { Page, PageQuery } from "../protocol/paging.ts";
import type { Tables } from "./tables.ts";

const PositionSchema = z.tuple([z.number(), z.string()]);

/** Reads one page of rows by age. The token is the last row's position, so deletions never shift a page. */
export async function readPage<Table extends keyof Tables, Row extends { id: string; created_at: number }>(
  query: SelectQueryBuilder<Tables, Table, Row>,
  { page_size, page_token }: PageQuery,
  direction: "asc" | "desc" = "asc",
): Promise<Page<Row>> {
  let ordered = query.orderBy(sql`created_at`, direction).orderBy(sql`id`, direction);
  if (page_token) {
    const [createdAt, id] = positionOf(page_token);
    ordered = ordered.where(
      sql<boolean>`(created_at, id) ${sql.raw(direction === "asc" ? ">" : "<")} (${createdAt}, ${id})`,
    );
  }
  const rows = (await ordered.limit(page_size + 1).execute()) as Row[];
  const items = rows.slice(0, page_size);
  const last = items.at(-1);
  if (rows.length <= page_size || !last) return { items };
  return { items, next_page_token: Buffer.from(JSON.stringify([last.created_at, last.id])).toString("base64url") };
}

function positionOf(token: string): [number, string] {
  const { data } = PositionSchema.safeParse(tryParseJson(Buffer.from(token, "base64url").toString()));
  if (data) return data;
  throw new BerthError("invalid_request", '"page_token" is not valid. Send the last page\'s next_page_token as it is.');
}
