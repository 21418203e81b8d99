import type { JSONObject } from "@ai-sdk/provider";

/** The field that holds the prose of each type. It arrives in pieces, and is signed whole. */
const PROSE = new Map([
  ["reasoning.text", "text"],
  ["reasoning.summary", "summary"],
]);

/** OpenRouter's form of signed thoughts. Gemini refuses a history whose calls come back without them. */
export interface ReasoningDetails {
  details: JSONObject[];
  /** The ids of the reply's calls as the server gave them. A detail may name one. */
  callIds: string[];
}

export interface DetailsDelta {
  reasoning_details?: JSONObject[] | null;
  tool_calls?: { id?: string | null }[] | null;
}

export function gatherDetails({ details, callIds }: ReasoningDetails, delta: DetailsDelta): void {
  for (const { id } of delta.tool_calls ?? []) if (id && !callIds.includes(id)) callIds.push(id);
  for (const piece of delta.reasoning_details ?? []) {
    const last = details.at(-1);
    const field = PROSE.get(String(piece.type));
    if (!field || !last || last.type !== piece.type || last.index !== piece.index || last.signature) {
      details.push({ ...piece });
      continue;
    }
    const given = Object.entries(piece).filter(([, value]) => value);
    Object.assign(last, Object.fromEntries(given), { [field]: `${last[field] ?? ""}${piece[field] ?? ""}` });
  }
}

/** A call goes back under another id if its own was too long or taken, and its detail must follow it. */
export function detailsFor({ details, callIds }: ReasoningDetails, sentIds: string[]): JSONObject[] {
  return details.map((detail) => ({ ...detail, id: sentIds[callIds.indexOf(String(detail.id))] ?? detail.id }));
}
