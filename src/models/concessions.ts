import type { Failure } from "./failure.ts";
import type { ModelRequest } from "./model.ts";

/** Something that a request can do without, if the model refuses it. */
export type Concession = "output-limit" | "summaries" | "tool-images";

const REFUSALS: { concession: Concession; wording: RegExp; applies(request: ModelRequest): boolean }[] = [
  {
    // The model's own maximum is lower than ours, so the limit holds without being sent.
    concession: "output-limit",
    wording:
      /max_?(output_?|completion_)?tokens.*(too large|range|less than or equal|at most|> \d)|in the (completion|output)\)/i,
    applies: (request) => request.maxOutputTokens !== undefined,
  },
  // OpenAI gives them only to verified organisations.
  { concession: "summaries", wording: /reasoning[ .]summar/i, applies: () => true },
  {
    // Otherwise one look at a picture would end the conversation for good. The user's own images are never dropped.
    concession: "tool-images",
    wording: /image|multi-?modal|\bvision|mime type/i,
    applies: ({ messages }) =>
      messages.some(
        (message) => message.role === "tool" && message.result.content.some(({ type }) => type === "image"),
      ),
  },
];

export function concessionFor(failure: Failure, request: ModelRequest, made: Set<Concession>): Concession | undefined {
  if (failure.attempts > 1 || failure.status === undefined) return undefined;
  return REFUSALS.find(
    ({ concession, wording, applies }) => !made.has(concession) && wording.test(failure.reason) && applies(request),
  )?.concession;
}
