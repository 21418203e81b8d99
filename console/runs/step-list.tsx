import { type ReactNode, useCallback, useRef } from "react";
import { useVisibleRows } from "../ui/hooks.ts";
import { StepView } from "./step-view.tsx";
import type { Step } from "./timeline.ts";

/** Only the steps near the window are in the page. */
export function StepList({ steps, hasEnded }: { steps: Step[]; hasEnded: boolean }): ReactNode {
  const list = useRef<HTMLOListElement>(null);
  const getItemKey = useCallback((index: number) => steps[index]?.index ?? index, [steps]);
  const rows = useVisibleRows(list, { count: steps.length, estimateSize: () => 110, overscan: 8, getItemKey });
  const visible = rows.getVirtualItems();
  const paddingTop = (visible[0]?.start ?? 0) - rows.options.scrollMargin;
  return (
    <ol ref={list} className="steps" aria-label="Steps" style={{ height: rows.getTotalSize(), paddingTop }}>
      {visible.map(({ key, index }) => (
        <li
          key={key}
          ref={rows.measureElement}
          data-index={index}
          aria-posinset={index + 1}
          aria-setsize={steps.length}
        >
          <StepView step={steps[index] as Step} hasEnded={hasEnded} />
        </li>
      ))}
    </ol>
  );
}
