import { memo, type ReactNode, useEffect, useRef } from "react";
import { Link } from "wouter";
import { path } from "../api/http.ts";
import type { List } from "../api/queries.ts";
import type { RunSummary } from "../api/types.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { compact, duration } from "../ui/format.ts";
import { useVisibleRows } from "../ui/hooks.ts";
import { Cells, type Column, Headings } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";

const ROW_PX = 44;
/** The next page is asked for this many rows before the end. */
const LEAD_ROWS = 100;

const COLUMNS: Column<RunSummary>[] = [
  {
    name: "Task",
    cell: ({ id, title }) => (
      <Link className="row-link" href={path`/runs/${id}`}>
        {title || "Untitled run"}
      </Link>
    ),
  },
  { name: "Status", cell: ({ status }) => <StatusBadge status={status} /> },
  { name: "Agent", className: "wide", cell: ({ agent }) => agent },
  { name: "Tokens", className: "wide end", cell: ({ tokens }) => compact(tokens) },
  {
    name: "Duration",
    className: "wide end",
    cell: ({ status, created, updated }) =>
      status === "in_progress" ? "–" : duration(Date.parse(updated) - Date.parse(created)),
  },
  { name: "Started", className: "wide end", cell: ({ created }) => <Time at={created} /> },
];

const Row = memo(function Row({ run, index }: { run: RunSummary; index: number }): ReactNode {
  return (
    <tr aria-rowindex={index + 2} style={{ height: ROW_PX }}>
      <Cells columns={COLUMNS} item={run} />
    </tr>
  );
});

/** Only the rows near the window are in the page, and more are read as the end comes near. */
export function RunTable({ runs, list }: { runs: RunSummary[]; list: List<RunSummary> }): ReactNode {
  const table = useRef<HTMLDivElement>(null);
  const rows = useVisibleRows(table, {
    count: runs.length,
    estimateSize: () => ROW_PX,
    overscan: 12,
  }).getVirtualItems();
  const [first, last] = [rows[0]?.index ?? 0, rows.at(-1)?.index ?? -1];
  const wantsMore = list.hasMore && !list.isFetching && !list.error && last >= runs.length - LEAD_ROWS;
  useEffect(() => {
    if (wantsMore) list.loadMore();
  });

  return (
    <div ref={table} className="table runs" style={{ paddingBottom: (runs.length - 1 - last) * ROW_PX }}>
      <table
        aria-label="Runs"
        aria-rowcount={list.hasMore ? -1 : runs.length + 1}
        style={{ marginTop: first * ROW_PX }}
      >
        <Headings columns={COLUMNS} />
        <tbody>
          {runs.slice(first, last + 1).map((run, offset) => (
            <Row key={run.id} run={run} index={first + offset} />
          ))}
        </tbody>
      </table>
    </div>
  );
}
