export const PROVIDER_NAMES = ["google", "anthropic", "openai", "ollama", "compatible"] as const;
export type ProviderName = (typeof PROVIDER_NAMES)[number];

/** In the order in which their keys are looked for when no model is named. */
export const HOSTED_PROVIDERS = [
  { name: "google", keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"], defaultModel: "gemini-3.8-flash" },
  { name: "anthropic", keyVariables: ["ANTHROPIC_API_KEY"], defaultModel: "claude-sonnet-5-5" },
  { name: "openai", keyVariables: ["OPENAI_API_KEY"], defaultModel: "gpt-5.6" },
] as const;

export const URL_VARIABLES: Record<ProviderName, string> = {
  google: "BERTH_GOOGLE_URL",
  anthropic: "ANTHROPIC_BASE_URL",
  openai: "OPENAI_BASE_URL",
  ollama: "OLLAMA_HOST",
  compatible: "BERTH_COMPATIBLE_URL",
};

/** One model at one address: all that an adapter needs, so that it reads nothing from the environment. */
export interface Endpoint {
  provider: ProviderName;
  modelId: string;
  url: string;
  key?: string;
  /** Where the key comes from, for messages. */
  keyVariable?: string;
}

const DEFAULT_URLS: Partial<Record<ProviderName, string>> = {
  google: "https://generativelanguage.googleapis.com",
  anthropic: "https://api.anthropic.com",
  openai: "https://api.openai.com/v1",
  ollama: "127.0.0.1",
};

/** The root of a provider's API. Each variable is read the way that provider's own tools read it. */
export function apiRoot(provider: ProviderName, setting: string | undefined): string | undefined {
  const given = setting ?? DEFAULT_URLS[provider] ?? "";
  const url = URL.parse(provider === "ollama" ? ollamaUrl(given) : given);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) return undefined;
  const root = (url.origin + url.pathname).replace(/\/+$/, "");
  if (provider === "openai" || provider === "compatible") return root.replace(/\/chat\/completions$/, "");
  return /\/v1\w*$/.test(root) ? root : `${root}/${provider === "google" ? "v1beta" : "v1"}`;
}

/** OLLAMA_HOST is also the address that Ollama listens on, so it may be just `0.0.0.0` or `:11434`. */
function ollamaUrl(host: string): string {
  if (host.includes("://")) return host;
  const reachable = host.replace(/^(0\.0\.0\.0)?(?=:|$)/, "127.0.0.1");
  return `http://${reachable}${/:\d+(\/|$)/.test(reachable) ? "" : ":11434"}`;
}
