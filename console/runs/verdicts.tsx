import { ShieldCheck, ShieldX } from "lucide-react";
import type { ReactNode } from "react";
import type { Simulation } from "../api/types.ts";
import { revealed } from "../ui/format.ts";
import { isDenial } from "./timeline.ts";

export function Verdicts({ verdicts }: { verdicts: Simulation["verdicts"] }): ReactNode {
  return verdicts.map((verdict, index) => {
    const { group, handler, phase, reason, error } = verdict;
    const said = isDenial(verdict) ? "denied this" : phase === "pre" ? "allowed this" : "ran afterwards";
    const cause = error ? `It failed: ${error}` : reason;
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: the same handler may run twice
      <p key={index} className={`verdict ${isDenial(verdict) ? "callout bad" : error ? "callout warn" : ""}`}>
        {isDenial(verdict) ? <ShieldX /> : <ShieldCheck />}
        <span>
          Hook <strong title={handler}>{group}</strong> {said}. {cause && revealed(cause)}
        </span>
      </p>
    );
  });
}
