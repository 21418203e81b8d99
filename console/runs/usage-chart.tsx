import type { ReactNode } from "react";
import type { DailyUsage } from "../api/types.ts";
import { compact, whole } from "../ui/format.ts";
import { Card } from "../ui/page.tsx";

export const DAYS = 30;
const DAY_MS = 86_400_000;
/** This many agents get a colour of their own. The rest share one. */
const NAMED = 4;
const OTHERS = "Other agents";

const sum = (rows: { tokens: number }[]): number => rows.reduce((total, { tokens }) => total + tokens, 0);
const dayName = (day: string): string =>
  new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

function seriesOf(usage: DailyUsage[]): { name: string; rows: DailyUsage[] }[] {
  const agents = [...new Set(usage.map(({ agent }) => agent))];
  const all = agents
    .map((name) => ({ name, rows: usage.filter(({ agent }) => agent === name) }))
    .sort((a, b) => sum(b.rows) - sum(a.rows));
  if (all.length <= NAMED + 1) return all;
  return [...all.slice(0, NAMED), { name: OTHERS, rows: all.slice(NAMED).flatMap(({ rows }) => rows) }];
}

export function UsageChart({ usage, only }: { usage: DailyUsage[]; only: string }): ReactNode {
  const shown = only ? usage.filter(({ agent }) => agent === only) : usage;
  const series = seriesOf(shown);
  const days = Array.from({ length: DAYS }, (_, index) => {
    const day = new Date(Date.now() - (DAYS - 1 - index) * DAY_MS).toISOString().slice(0, 10);
    const parts = series.map(({ name, rows }) => ({ name, tokens: sum(rows.filter((row) => row.day === day)) }));
    const words = parts.filter(({ tokens }) => tokens > 0).map(({ name, tokens }) => `${name} ${whole(tokens)}`);
    return { day, parts, text: words.length > 0 ? `${dayName(day)}: ${words.join(", ")}` : undefined };
  });
  const peak = Math.max(1, ...days.map(({ parts }) => sum(parts)));
  const description = `Tokens by day. ${days.flatMap(({ text }) => text ?? []).join(". ")}`;

  return (
    <Card
      title="Tokens"
      aside={
        <span className="muted">
          {compact(sum(shown))} in {DAYS} days
        </span>
      }
    >
      <div className="chart" role="img" aria-label={description}>
        <small className="peak">{compact(peak)}</small>
        <div className="bars">
          {days.map(({ day, parts, text }) => (
            <div key={day} title={text}>
              {parts.map(
                ({ name, tokens }, index) =>
                  tokens > 0 && (
                    <span key={name} className={`series-${index}`} style={{ height: `${(tokens / peak) * 100}%` }} />
                  ),
              )}
            </div>
          ))}
        </div>
        <small>{dayName(days[0]?.day ?? "")}</small>
        <small>Today (UTC)</small>
      </div>
      <ul className="legend">
        {series.map(({ name, rows }, index) => (
          <li key={name}>
            <span className={`series-${index}`} /> {name} <span className="muted">{compact(sum(rows))}</span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
