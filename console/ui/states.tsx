import { CircleAlert, type LucideIcon, SearchX, Unplug } from "lucide-react";
import { Component, type ReactNode } from "react";
import { Link } from "wouter";
import { hasStatus } from "../api/http.ts";

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
}): ReactNode {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export function Problem({ error }: { error: Error | null | undefined }): ReactNode {
  if (!error) return null;
  return (
    <p className="callout bad" role="alert">
      <CircleAlert /> <span>{error.message}</span>
    </p>
  );
}

interface LoadedProps<Data> {
  query: { data: Data | undefined; error: Error | null; refetch(): unknown };
  /** A page that is about one thing links to this list if that thing is missing. */
  parent?: { href: string; label: string };
  children(data: Data): ReactNode;
}

/** What was read stays on the screen, under the error, when a refresh fails. */
export function Loaded<Data>({ query: { data, error, refetch }, parent, children }: LoadedProps<Data>): ReactNode {
  if (data !== undefined) {
    return (
      <>
        <Problem error={error} />
        {children(data)}
      </>
    );
  }
  if (!error) {
    return (
      <p className="loading" role="status">
        Loading…
      </p>
    );
  }
  const isMissing = hasStatus(error, 404);
  const title = isMissing ? "Not found" : "This could not be loaded";
  return (
    <>
      {parent && <title>{`${title} · Berth`}</title>}
      {parent && <h1 className="unseen">{parent.label}</h1>}
      <Empty icon={isMissing ? SearchX : Unplug} title={title}>
        <p role="alert">{error.message}</p>
        {isMissing && parent ? (
          <Link className="button" href={parent.href}>
            Back to {parent.label.toLowerCase()}
          </Link>
        ) : (
          <button type="button" onClick={() => refetch()}>
            Try again
          </button>
        )}
      </Empty>
    </>
  );
}

export class Boundary extends Component<{ fallback: ReactNode; children: ReactNode }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): object {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    return this.state.hasFailed ? this.props.fallback : this.props.children;
  }
}
