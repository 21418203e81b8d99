import type { ReactNode } from "react";
import { Link } from "wouter";
import { call, path, withQuery } from "../api/http.ts";
import { useGet } from "../api/queries.ts";
import type { AgentVersion, Change } from "../api/types.ts";
import { Badge } from "../ui/badge.tsx";
import { Code } from "../ui/code.tsx";
import { ActionDialog } from "../ui/dialog.tsx";
import { Select } from "../ui/form.tsx";
import { useParam } from "../ui/hooks.ts";
import { Digest } from "../ui/links.tsx";
import { Card } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";

export function Versions({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useGet<{ versions: AgentVersion[] }>(path`/berth/v1/agents/${id}/versions`)}>
      {({ versions }) => (
        <>
          <Table
            label="Versions"
            items={versions}
            keyOf={({ version }) => version}
            columns={columnsOf(id, versions[0]?.version)}
          />
          {versions.length > 1 ? (
            <Comparison id={id} numbers={versions.map(({ version }) => String(version))} />
          ) : (
            <p className="muted">Deploy a change, and its differences will show here.</p>
          )}
        </>
      )}
    </Loaded>
  );
}

function columnsOf(id: string, newest: number | undefined): Column<AgentVersion>[] {
  return [
    {
      name: "Version",
      cell: ({ version, label }) => (
        <span className="row">
          <Link className="row-link" href={withQuery(path`/agents/${id}`, version === newest ? {} : { version })}>
            Version {version}
          </Link>
          {label && <span className="muted">{label}</span>}
          {version === newest && <Badge tone="good">Current</Badge>}
        </span>
      ),
    },
    {
      name: "Digest",
      cell: ({ digest }) => <Digest digest={digest} />,
    },
    { name: "Saved", className: "wide", cell: ({ create_time }) => <Time at={create_time} /> },
    {
      name: "Actions",
      className: "actions",
      cell: ({ version }) =>
        version !== newest && (
          <ActionDialog
            opener="Roll back"
            openerClass="small"
            openerLabel={`Roll back to version ${version}`}
            title={`Roll back to version ${version}?`}
            confirm="Roll back"
            act={() => call("POST", path`/berth/v1/agents/${id}:rollback`, { version })}
          >
            <p>It is saved again as the newest version. No version is lost.</p>
          </ActionDialog>
        ),
    },
  ];
}

/** `numbers` are newest first. */
function Comparison({ id, numbers }: { id: string; numbers: string[] }): ReactNode {
  const [askedFrom, setFrom] = useParam("from");
  const [askedTo, setTo] = useParam("to");
  const [from, to] = [askedFrom || numbers[1], askedTo || numbers[0]];
  const query = useGet<{ changes: Change[] }>(withQuery(path`/berth/v1/agents/${id}/changes`, { from, to }));
  const options = numbers.map((number) => [number, `Version ${number}`] as const);
  return (
    <Card
      title="Changes"
      aside={
        <span className="row">
          <Select aria-label="From" options={options} value={from} onChange={setFrom} /> to{" "}
          <Select aria-label="To" options={options} value={to} onChange={setTo} />
        </span>
      }
    >
      <Loaded query={query}>
        {({ changes }) =>
          changes.length === 0 ? (
            <p className="muted">Their instructions, skills, hooks, tools and network policy are the same.</p>
          ) : (
            changes.map(({ kind, subject, needs_review, patch }) => (
              <div key={`${kind} ${subject}`} className="stack tight">
                <p className="row">
                  <span>
                    <strong className="capital">{kind}</strong> {subject}
                  </span>
                  {needs_review && <Badge tone="warn">Needs review</Badge>}
                </p>
                {patch && <Code text={patch} isDiff />}
              </div>
            ))
          )
        }
      </Loaded>
    </Card>
  );
}
