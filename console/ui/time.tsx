import { type ReactNode, useEffect, useState } from "react";
import { dateTime, fromNow } from "./format.ts";

/** Gives the time, renewed every so often. */
export function useNow(everyMs: number | false): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!everyMs) return;
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}

export function Time({ at }: { at: string | undefined }): ReactNode {
  useNow(30_000);
  if (!at) return <span className="muted">–</span>;
  return (
    <time dateTime={at} title={dateTime(at)}>
      {fromNow(at)}
    </time>
  );
}
