import { ChevronLeft } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";

interface PageProps {
  title: string;
  /** The page links back to this list. */
  parent?: { href: string; label: string };
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, parent, lead, actions, children }: PageProps): ReactNode {
  return (
    <>
      <title>{`${title} · Berth`}</title>
      <header className="page-head">
        {parent && (
          <Link className="back" href={parent.href}>
            <ChevronLeft /> {parent.label}
          </Link>
        )}
        <div className="page-title">
          <h1>{title}</h1>
          {lead && <div className="lead">{lead}</div>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      <div className="stack">{children}</div>
    </>
  );
}

export function Card({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <section className="card">
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Entries with no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }): ReactNode {
  const given = Object.entries(of).filter(([, value]) => value);
  return (
    <dl className="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Lines({ lines, none }: { lines: string[]; none: string }): ReactNode {
  if (lines.length === 0) return <p className="muted">{none}</p>;
  return (
    <ul className="lines">
      {[...new Set(lines)].map((line) => (
        <li key={line}>{line}</li>
      ))}
    </ul>
  );
}
