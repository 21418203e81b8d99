import { braveSearch } from "../../harness/web/brave-search.ts";
import { geminiSearch } from "../../harness/web/gemini-search.ts";
import type { Search } from "../../harness/web/search.ts";
import { searxngSearch } from "../../harness/web/searxng-search.ts";
import type { ModelCatalogue } from "../../models/catalogue.ts";
import { BerthError } from "../../protocol/errors.ts";
import type { Fetch } from "../../protocol/fetch.ts";
import type { Settings, Variables } from "../../settings/settings.ts";

const SILENCE_MS = 60_000;

/** Queries say what an agent is working on, so they go to Google unasked only where the prompts already do. */
export function configuredSearch(settings: Settings, models: ModelCatalogue, variables: Variables): Search | undefined {
  // The operator chose the engine's address, as with a model's, so it is not guarded and may be on this machine.
  const fetch: Fetch = async (url, init) =>
    (await import("../../models/provider-fetch.ts")).providerFetch(String(url), variables, SILENCE_MS)(url, init);
  const { search: chosen, searxngUrl, braveKey } = settings;
  const google = models.googleEndpoint();
  const engines = {
    searxng: searxngUrl && searxngSearch({ url: searxngUrl, fetch }),
    brave: braveKey && braveSearch({ key: braveKey, fetch }),
    gemini:
      google?.key &&
      geminiSearch({ key: google.key, model: google.modelId, url: google.url.replace(/\/v1\w*$/, ""), fetch }),
  };
  if (chosen === "off") return undefined;
  if (!chosen) return engines.searxng || engines.brave || (google?.isDefault && engines.gemini) || undefined;
  if (engines[chosen]) return engines[chosen];
  const needed = { searxng: "BERTH_SEARXNG_URL", brave: "BERTH_BRAVE_KEY", gemini: "GEMINI_API_KEY" }[chosen];
  throw new BerthError("failed_precondition", `BERTH_SEARCH is ${chosen}, which needs ${needed}. Set it too.`);
}
