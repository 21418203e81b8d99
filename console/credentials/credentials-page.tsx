import { KeyRound, Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { call, path } from "../api/http.ts";
import { useList } from "../api/queries.ts";
import type { Credential } from "../api/types.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { ActionDialog } from "../ui/dialog.tsx";
import { Field, Select, textIn } from "../ui/form.tsx";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { type Column, ListTable } from "../ui/table.tsx";
import { Time } from "../ui/time.tsx";
import { CredentialFields, credentialIn, TYPES } from "./credential-fields.tsx";

const CREDENTIALS = "/v1beta/credentials";

export function CredentialsPage(): ReactNode {
  const list = useList<Credential>(CREDENTIALS, "credentials");
  const [news, setNews] = useState("");
  const columns: Column<Credential>[] = [
    { name: "Name", cell: ({ id }) => <strong className="clamp">{id}</strong> },
    { name: "Type", className: "wide", cell: ({ type }) => TYPES[type].label },
    { name: "Status", className: "wide", cell: ({ status }) => <StatusBadge status={status} /> },
    { name: "Changed", className: "wide", cell: ({ update_time }) => <Time at={update_time} /> },
    { name: "Actions", className: "actions", cell: (credential) => <Actions credential={credential} tell={setNews} /> },
  ];
  const add = (
    <ActionDialog
      opener={
        <>
          <Plus /> Add credential
        </>
      }
      openerClass="primary"
      title="Add a credential"
      confirm="Save"
      act={(values) =>
        call<Credential>("POST", CREDENTIALS, {
          id: textIn(values, "id").trim(),
          ...credentialIn(values, values.get("type") as Credential["type"]),
        })
      }
      onDone={({ id }) => setNews(`Saved ${id}. Name it in an agent's allowlist or variables to use it.`)}
    >
      <NewCredential />
    </ActionDialog>
  );
  return (
    <Page
      title="Credentials"
      lead="Secrets that an agent uses but never sees. Once saved, they are never shown."
      actions={add}
    >
      <ListTable label="Credentials" columns={columns} list={list}>
        <Empty icon={KeyRound} title="No credentials yet">
          <p>
            Add a token, then name it in an agent's allowlist. Berth adds it to requests after they leave the sandbox.
          </p>
        </Empty>
      </ListTable>
      <p className="muted" role="status">
        {news}
      </p>
    </Page>
  );
}

function NewCredential(): ReactNode {
  const [type, setType] = useState<Credential["type"]>("bearer_token");
  const options = Object.entries(TYPES).map(([value, { label }]) => [value, label] as const);
  return (
    <>
      <Field label="Name" hint="Letters, digits and hyphens.">
        <input name="id" required autoComplete="off" spellCheck={false} />
      </Field>
      <Field label="Type">
        <Select name="type" options={options} value={type} onChange={(value) => setType(value as Credential["type"])} />
      </Field>
      <CredentialFields type={type} />
    </>
  );
}

function Actions({ credential: { id, type }, tell }: { credential: Credential; tell(news: string): void }): ReactNode {
  const url = CREDENTIALS + path`/${id}`;
  return (
    <>
      <ActionDialog
        opener="Rotate"
        openerClass="small"
        openerLabel={`Rotate ${id}`}
        title={`Rotate ${id}`}
        confirm="Replace secret"
        act={(values) => call("PATCH", url, credentialIn(values, type))}
        onDone={() => tell(`Rotated ${id}.`)}
      >
        <p>The new secret replaces the old one. The other settings stay.</p>
        <CredentialFields type={type} isRotation />
      </ActionDialog>
      <ActionDialog
        opener="Delete"
        openerClass="small"
        openerLabel={`Delete ${id}`}
        title={`Delete ${id}?`}
        confirm="Delete credential"
        isDangerous
        act={() => call("DELETE", url)}
        onDone={() => tell(`Deleted ${id}.`)}
      >
        <p>Agents that name it can no longer use it. The secret cannot be brought back.</p>
      </ActionDialog>
    </>
  );
}
