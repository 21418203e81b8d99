import type { Failure } from "./failure.ts";
import type { ModelRequest } from "./model.ts";
import { turnsWithToolImages } from "./provider-prompt.ts";

/** Something that a request can do without, if the model refuses it. */
export type Concession =
  | "output-limit"
  | "max_tokens-field"
  | "long-call-ids"
  | "summaries"
  | "signatures"
  | "earlier-tool-images"
  | "tool-images";

const IMAGE_REFUSAL = /image|multi-?modal|\bvision|mime type/i;

const REFUSALS: { concession: Concession; wording: RegExp; applies(request: ModelRequest): boolean }[] = [
  {
    // The model's own maximum is lower than ours, so the limit holds without being sent.
    concession: "output-limit",
    wording:
      /max_?(output_?|completion_)?tokens.*(too large|range|less than or equal|at most|> \d)|in the (completion|output)\)/i,
    applies: (request) => request.maxOutputTokens !== undefined,
  },
  // OpenAI's reasoning models, behind chat completions. Many other servers know only the old name.
  { concession: "max_tokens-field", wording: /use 'max_completion_tokens'/i, applies: () => true },
  // Mistral's models take only ids of nine letters and digits, whoever serves them.
  { concession: "long-call-ids", wording: /tool call id.*length (of )?9/i, applies: () => true },
  // OpenAI gives them only to verified organisations.
  { concession: "summaries", wording: /reasoning[ .]summar/i, applies: () => true },
  {
    // A signature can be tied to the model, account or gateway that made it, and a follow-up may use another.
    concession: "signatures",
    wording: /signature. in .thinking|thought signature|encrypted content/i,
    applies: ({ messages }) => messages.some(({ role }) => role === "model"),
  },
  {
    // The fault may lie with an old image, or with their number. Then the model can still see the newest.
    concession: "earlier-tool-images",
    wording: IMAGE_REFUSAL,
    applies: ({ messages }) => turnsWithToolImages(messages) > 1,
  },
  {
    // Otherwise one look at a picture would end the conversation for good. The user's own images are never dropped.
    concession: "tool-images",
    wording: IMAGE_REFUSAL,
    applies: ({ messages }) => turnsWithToolImages(messages) > 0,
  },
];

export function concessionFor(failure: Failure, request: ModelRequest, made: Set<Concession>): Concession | undefined {
  if (failure.attempts > 1 || failure.status === undefined) return undefined;
  return REFUSALS.find(
    ({ concession, wording, applies }) => !made.has(concession) && wording.test(failure.reason) && applies(request),
  )?.concession;
}
