import type { Meter } from "../../models/model.ts";

export interface SearchHit {
  title: string;
  url: string;
  snippet?: string;
  date?: string;
}

export interface SearchAnswer {
  hits: SearchHit[];
  /** An engine that answers in prose gives this. The hits are then its sources. */
  summary?: string;
  /** Google asks clients to show this HTML beside a grounded answer. */
  suggestionsHtml?: string;
}

/** Rejects with a message that is safe to show to the model. An engine that bills tokens tells the meter. */
export type Search = (query: string, signal: AbortSignal, meter?: Meter) => Promise<SearchAnswer>;
