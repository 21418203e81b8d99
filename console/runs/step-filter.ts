import type { CallDisplay } from "../api/types.ts";
import { textOf } from "./call-text.ts";
import { isDenial, type Step } from "./timeline.ts";

const isCall = (step: Step, ...kinds: CallDisplay["kind"][]): boolean =>
  step.kind === "call" && kinds.includes(step.call.display?.kind ?? "other");

export const STEP_FILTERS: Record<string, { label: string; test(step: Step): boolean }> = {
  commands: { label: "Commands", test: (step) => isCall(step, "execute") },
  edits: { label: "File edits", test: (step) => isCall(step, "create", "edit", "delete") },
  refused: {
    label: "Denied or blocked",
    test: (step) =>
      ("traffic" in step && step.traffic.some(({ allowed }) => !allowed)) ||
      (step.kind === "call" && step.hooks.some(isDenial)),
  },
  failed: { label: "Failed calls", test: (step) => step.kind === "call" && Boolean(step.result?.is_error) },
};

/** The browser's own search sees only the steps that are in the page. */
export function filterSteps(steps: Step[], filter: string, words: string): Step[] {
  const wanted = words.trim().toLowerCase();
  const kept = steps.filter(STEP_FILTERS[filter]?.test ?? Boolean);
  return wanted ? kept.filter((step) => textsIn(step).some((text) => text.toLowerCase().includes(wanted))) : kept;
}

function textsIn(step: Step): string[] {
  switch (step.kind) {
    case "input":
      return [step, ...step.results].map(({ content }) => textOf(content));
    case "call":
      return [
        step.call.name,
        ...Object.values(step.call.arguments).map((value) =>
          typeof value === "string" ? value : JSON.stringify(value),
        ),
        textOf(step.result?.content ?? []),
        ...step.traffic.map(({ host }) => host),
      ];
    case "network":
      return step.traffic.map(({ host }) => host);
    case "compaction":
      return [step.summary];
    default:
      return [step.text];
  }
}
