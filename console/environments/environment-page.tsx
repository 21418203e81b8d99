import { Download, GitFork, Hourglass, MessageSquare, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { Hosts } from "../agents/agent-contents.tsx";
import { call, path, withProof, withQuery } from "../api/http.ts";
import { useAction, useGet } from "../api/queries.ts";
import type { Environment } from "../api/types.ts";
import { StatusBadge } from "../ui/badge.tsx";
import { ActionDialog } from "../ui/dialog.tsx";
import { bytes, shortId, whole } from "../ui/format.ts";
import { Card, Facts, Page } from "../ui/page.tsx";
import { Empty, Loaded, Problem } from "../ui/states.tsx";
import { Time } from "../ui/time.tsx";
import { Expiry } from "./environments-page.tsx";
import { FileBrowser } from "./file-browser.tsx";

const PARENT = { href: "/environments", label: "Environments" };

export function EnvironmentPage({ id }: { id: string }): ReactNode {
  return (
    <Loaded query={useGet<Environment>(path`/v1beta/environments/${id}`)} parent={PARENT}>
      {(environment) => <EnvironmentView environment={environment} />}
    </Loaded>
  );
}

function EnvironmentView({ environment }: { environment: Environment }): ReactNode {
  const { id, status, size_bytes, file_count } = environment;
  const [, navigate] = useLocation();
  const fork = useAction(
    () => call<Environment>("POST", "/v1beta/environments", { from_environment: id }),
    (copy) => navigate(path`/environments/${copy.id}`),
  );
  const isActive = status === "active";
  const actions = (
    <>
      {isActive && (
        <>
          <Link className="button" href={withQuery("/playground", { environment: id })}>
            <MessageSquare /> Chat here
          </Link>
          <button type="button" disabled={fork.isPending} onClick={() => fork.mutate()}>
            <GitFork /> {fork.isPending ? "Forking…" : "Fork"}
          </button>
        </>
      )}
      <ActionDialog
        opener={
          <>
            <Trash2 /> Delete
          </>
        }
        title="Delete this environment?"
        confirm="Delete environment"
        isDangerous
        act={() => call("DELETE", path`/v1beta/environments/${id}`)}
        onDone={() => navigate(PARENT.href)}
      >
        <p>Its files are gone for good. Its runs and its forks stay.</p>
      </ActionDialog>
    </>
  );
  const lead = (
    <>
      <StatusBadge status={status} /> <span className="mono">{id}</span>
    </>
  );
  return (
    <Page title={`Environment ${shortId(id)}`} parent={PARENT} lead={lead} actions={actions}>
      <Problem error={fork.error} />
      <div className="split">
        {isActive ? (
          <FileBrowser environment={id} />
        ) : (
          <Empty icon={Hourglass} title="Its files are gone">
            <p>
              It lay idle until it expired. <code>BERTH_ENVIRONMENT_DAYS</code> sets how long environments are kept.
            </p>
          </Empty>
        )}
        <div className="stack">
          <Card title="Details">
            <Facts
              of={{
                Size: size_bytes && bytes(size_bytes),
                Files: file_count && whole(Number(file_count)),
                Created: <Time at={environment.created} />,
                "Last used": <Time at={environment.last_accessed} />,
                Expiry: <Expiry environment={environment} />,
                Runs: <Link href={withQuery("/runs", { environment: id })}>See its runs</Link>,
              }}
            />
            {isActive && (
              <a className="button" href={withProof(path`/v1beta/files/environment-${id}:download`)} download>
                <Download /> Download all changes
              </a>
            )}
          </Card>
          <Card title="Network policy">
            <Hosts hosts={hostsOf(environment)} />
          </Card>
        </div>
      </div>
    </Page>
  );
}

function hostsOf({ network }: Environment): string[] {
  const allowlist = network === "disabled" ? network : (network?.allowlist ?? [{ domain: "*" }]);
  if (allowlist === "disabled") return [];
  return allowlist.map(({ domain, methods = [], paths = [] }) => {
    const limits = [...methods, ...paths].join(" ");
    return limits ? `${domain} (only ${limits})` : domain;
  });
}
