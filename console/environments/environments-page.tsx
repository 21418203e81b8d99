import { Box } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { path } from "../api/http.ts";
import type { Environment } from "../api/types.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { bytes, shortId, whole } from "../ui/format.ts";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, ListTable } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { useEnvironments } from "./use-environments.ts";

const BATCH = 100;

export function Expiry({ environment: { expires, held_by } }: { environment: Environment }): ReactNode {
  if (expires) return <Time at={expires} />;
  return held_by ? `Held by ${held_by.join(", ")}` : "Never";
}

const COLUMNS: Column<Environment>[] = [
  {
    name: "Environment",
    cell: ({ id }) => (
      <Link className="row-link mono" href={path`/environments/${id}`}>
        {shortId(id)}
      </Link>
    ),
  },
  { name: "Status", className: "wide", cell: ({ status }) => <StatusBadge status={status} /> },
  { name: "Last used", className: "wide", cell: ({ last_accessed }) => <Time at={last_accessed} /> },
  {
    name: "Expiry",
    cell: (environment) => (
      <span className="clamp">
        <Expiry environment={environment} />
      </span>
    ),
  },
  { name: "Files", className: "wide end", cell: ({ file_count }) => (file_count ? whole(Number(file_count)) : "–") },
  { name: "Size", className: "end", cell: ({ size_bytes }) => (size_bytes ? bytes(size_bytes) : "–") },
];

export function EnvironmentsPage(): ReactNode {
  const [count, setCount] = useState(BATCH);
  const { data: all, error, refetch } = useEnvironments();
  const hasMore = count < (all?.length ?? 0);
  const list = { data: all?.slice(0, count), error, refetch, hasMore, loadMore: () => setCount(count + BATCH) };
  return (
    <Page title="Environments" lead="Sandboxes and their files. Sizes count what differs from the base image.">
      <ListTable label="Environments" columns={COLUMNS} list={list}>
        <Empty icon={Box} title="No environments yet">
          <p>A run makes one, and leaves its files in it.</p>
          <Link className="button" href="/playground">
            Open the playground
          </Link>
        </Empty>
      </ListTable>
    </Page>
  );
}
