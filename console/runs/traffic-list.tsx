import { Ban, Globe } from "lucide-react";
import { type ReactNode, useState } from "react";
import { whole } from "../ui/format.ts";
import type { Traffic } from "./timeline.ts";

const FOLDED_HOSTS = 8;

/** Blocked hosts come first. */
export function TrafficList({
  traffic,
  withReasons = false,
}: {
  traffic: Traffic[];
  withReasons?: boolean;
}): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const sorted = traffic.toSorted((a, b) => Number(a.allowed) - Number(b.allowed));
  return (
    <ul className="traffic">
      {sorted.slice(0, isOpen ? undefined : FOLDED_HOSTS).map(({ host, allowed, reason, injected, count }) => (
        <li key={`${allowed} ${host}`} className={allowed ? "" : "blocked"}>
          {allowed ? <Globe /> : <Ban />}
          <span>
            <span className="mono">{host}</span> {allowed ? "allowed" : "blocked"}
            {injected && ", with a secret"}
            {count > 1 && ` ×${whole(count)}`}
            {withReasons && reason && <small>{reason}</small>}
          </span>
        </li>
      ))}
      {traffic.length > FOLDED_HOSTS && (
        <li>
          <button type="button" className="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {isOpen ? "Show fewer" : `Show all ${whole(traffic.length)} hosts`}
          </button>
        </li>
      )}
    </ul>
  );
}
