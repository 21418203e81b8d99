import type { ReactNode } from "react";
import { Link } from "wouter";
import { path } from "../api/http.ts";
import { shortId } from "./format.ts";

export const BASE_AGENT = "berth";

/** A saved agent cannot have such a name. */
export function isBaseAgent(id: string): boolean {
  return id === BASE_AGENT || id.startsWith("antigravity-");
}

export function AgentLink({ id }: { id: string }): ReactNode {
  return isBaseAgent(id) ? id : <Link href={path`/agents/${id}`}>{id}</Link>;
}

export function EnvironmentLink({ id }: { id: string }): ReactNode {
  return (
    <Link className="mono" href={path`/environments/${id}`} title={id}>
      {shortId(id)}
    </Link>
  );
}

export function RunLink({ id }: { id: string }): ReactNode {
  return (
    <Link className="mono" href={path`/runs/${id}`} title={id}>
      {shortId(id)}
    </Link>
  );
}

export function Digest({ digest }: { digest: string }): ReactNode {
  return (
    <span className="mono" title={digest}>
      {shortId(digest)}
    </span>
  );
}
