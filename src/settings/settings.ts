import { homedir } from "node:os";
import { join, resolve } from "node:path";
import * as z from "zod";
import { BerthError, unlessThrown } from "../protocol/errors.ts";
import { podPlacement } from "./pod-placement.ts";

export type Variables = Record<string, string | undefined>;

const text = z.string().optional();
const url = z.url({ protocol: /^https?$/, error: "give an http:// or https:// URL" }).optional();
const count = z.coerce.number({ error: "give a whole number" }).int("give a whole number").positive();
const list = z
  .string()
  .transform((items) => items.split(/[\s,]+/).filter(Boolean))
  .optional();

/** Every setting. `dataDir` is the flag `--data-dir` and the variable `BERTH_DATA_DIR`, and so on. */
const SettingsSchema = z.object({
  host: z.string().default("127.0.0.1").describe("address that the server listens on"),
  port: z.coerce.number().int().min(0).max(65535).default(4180).describe("port that the server listens on"),
  consoleHosts: list.describe("host names that the console answers to, besides loopback and the listening address"),
  apiKey: text.meta({ description: "the server's API key; unset, one is made at first start", secret: true }),
  dataDir: text.describe("folder for the database, keys and sandboxes"),
  cacheDir: text.describe("folder for fetched skills; unset, $XDG_CACHE_HOME/berth or ~/.cache/berth"),
  databaseUrl: z
    .string()
    .regex(/^postgres(ql)?:\/\//, "give a URL such as postgres://USER:PASSWORD@HOST/DATABASE")
    .optional()
    .meta({
      description: "keep state in this Postgres database, which replicas can share, and not in SQLite",
      secret: true,
    }),
  encryptionKey: z
    .string()
    .min(32, "give at least 32 random characters, such as from: openssl rand -base64 32")
    .optional()
    .meta({ description: "encrypts stored secrets; unset, one is made in the data folder", secret: true }),
  server: url.describe("manage the Berth server at this URL, with BERTH_API_KEY, and not the local data folder"),
  project: z
    .string()
    .regex(/^[a-z0-9][a-z0-9_-]{0,62}$/, "use up to 63 lowercase letters, digits, - and _")
    .default("default")
    .describe("the project that a command works in; over the API, the key decides"),
  logLevel: z.enum(["debug", "info", "warn", "error", "silent"]).default("info").describe("detail of the server's log"),

  model: text.describe("default model, such as anthropic/claude-sonnet-4-5 or ollama/qwen3"),
  allowedProviders: list.describe("providers that a request may choose, besides the default model's"),
  compatibleUrl: url.describe("base URL of the chat completions server for compatible/ models"),
  compatibleKey: text.meta({ description: "API key of that server", secret: true }),
  googleUrl: url.describe("base URL for google/ models"),
  contextWindow: count.optional().describe("the model's context window in tokens, where Berth does not know it"),
  record: text.describe("write the model's turns to this file"),
  replay: text.describe("take the model's turns from this recording; the tools still run"),

  egressHosts: list.describe("internal hosts that sandboxes may reach, as NAME=ADDRESS:PORT,…"),
  egressCeiling: list.describe("the only hosts that any request may allow, such as *.example.com,…; none allows none"),
  search: z
    .enum(["gemini", "searxng", "brave", "off"])
    .optional()
    .describe("engine of google_search: gemini, searxng, brave or off; unset, whichever is configured"),
  searxngUrl: url.describe("base URL of a SearXNG server that has the JSON format on"),
  braveKey: text.meta({ description: "key of the Brave Search API", secret: true }),

  maxTotalTokens: count.default(10_000_000).describe("token budget of a run that names none"),
  maxDailyTokens: count.optional().describe("tokens that a project may use in a day (UTC)"),
  maxRunSeconds: count.max(2_000_000, "give at most 2000000").optional().describe("time after which a run pauses"),
  compactAt: count
    .min(1000)
    .optional()
    .describe("size in tokens that requests stay under; 135000, or less for a small window"),
  hookErrors: z.enum(["deny", "allow"]).default("deny").describe("what a failing pre-tool hook means: deny or allow"),
  maxAgents: count.default(1000).describe("saved agents in a project"),
  runDays: count.optional().describe("days after which a run made through the API is deleted; unset, runs are kept"),
  maxRuns: count.default(256).describe("runs under way at once; more wait in a queue"),
  maxQueuedRuns: z.coerce.number().int().min(0).default(1000).describe("runs that may wait; more get a 429"),
  drainSeconds: z.coerce.number().min(0).max(86_400).default(20).describe("time that runs get to finish after SIGTERM"),

  sandbox: z
    .enum(["local", "docker", "kubernetes"])
    .optional()
    .describe("what runs sandboxes: local, docker or kubernetes; unset, local on Linux and docker elsewhere"),
  sandboxRuntime: text.describe(
    "container runtime for sandboxes, such as runsc, or a RuntimeClass; unset, the default one",
  ),
  sandboxImage: text.describe("image that sandboxes start from: a path for the local driver, a name for the others"),
  sandboxMemoryMb: count.default(4096).describe("memory limit of a sandbox"),
  sandboxProcesses: count.default(1024).describe("limit on a sandbox's processes and threads"),
  sandboxCpus: z.coerce.number().positive().default(2).describe("CPU cores that a sandbox may use"),
  sandboxDiskMb: count.default(10_240).describe("limit on what an environment may write"),
  checkpointMb: count
    .optional()
    .describe("room for each environment's checkpoints, past which the oldest go; by default, its disk limit"),
  sandboxIdleSeconds: count.default(900).describe("idle time after which a sandbox stops; its files stay"),
  environmentDays: z.coerce
    .number()
    .min(0)
    .max(36_500)
    .default(7)
    .describe("idle days after which a server deletes an environment's files; 0 for never"),
  maxSandboxes: count.default(256).describe("sandboxes alive at once"),

  kubernetesNamespace: z
    .string()
    .regex(/^[a-z0-9-]{1,63}$/, "use up to 63 lowercase letters, digits and -")
    .optional()
    .describe("namespace of the sandboxes' Pods; unset, the kubeconfig's or the server's own"),
  kubernetesPod: podPlacement
    .optional()
    .describe("JSON with the Pods' nodeSelector, tolerations, requests and the like"),
  kubernetesStartSeconds: count.max(86_400).default(120).describe("time that a Pod gets to be placed and started"),
  s3Url: url.describe("URL of the S3-compatible bucket that keeps the files of sandboxes on Kubernetes"),
  s3Region: z.string().default("us-east-1").describe("region of that bucket"),
  s3AccessKey: text.meta({ description: "access key of that bucket", secret: true }),
  s3SecretKey: text.meta({ description: "secret key of that bucket", secret: true }),
});

export type SettingName = keyof typeof SettingsSchema.shape;
export type Settings = z.infer<typeof SettingsSchema> & { dataDir: string; cacheDir: string };

export interface SettingInfo {
  name: SettingName;
  variable: string;
  /** Secrets have no flag: other users of the host can read a command line. */
  flag: string | undefined;
  description: string;
  fallback: unknown;
}

export const SETTINGS: SettingInfo[] = Object.entries(SettingsSchema.shape).map(([name, schema]) => {
  const words = name.split(/(?=[A-Z])/);
  return {
    name: name as SettingName,
    variable: ["BERTH", ...words].join("_").toUpperCase(),
    flag: schema.meta()?.secret ? undefined : `--${words.join("-").toLowerCase()}`,
    description: schema.description ?? "",
    fallback: schema.parse(undefined),
  };
});

/** A flag wins over its variable. An empty variable counts as unset. */
export function readSettings(flags: Partial<Record<SettingName, unknown>>, variables: Variables): Settings {
  const given = SETTINGS.map(({ name, variable }) => [name, flags[name] ?? (variables[variable]?.trim() || undefined)]);
  const result = SettingsSchema.safeParse(Object.fromEntries(given));
  if (!result.success) {
    const problems = result.error.issues.map((issue) => {
      const setting = SETTINGS.find(({ name }) => name === issue.path[0]);
      const source = setting && flags[setting.name] !== undefined ? setting.flag : setting?.variable;
      return `${source} is not valid: ${issue.message}.`;
    });
    throw new BerthError("invalid_request", problems.join("\n"));
  }
  const { dataDir = defaultDataDir(variables), cacheDir = defaultCacheDir(variables) } = result.data;
  return { ...result.data, dataDir: resolve(dataDir), cacheDir: resolve(cacheDir) };
}

function defaultCacheDir(variables: Variables): string {
  return join(variables.XDG_CACHE_HOME || join(home(), ".cache"), "berth");
}

function defaultDataDir(variables: Variables): string {
  // Root's sandboxes run under an unprivileged id, which cannot enter root's home.
  if (process.getuid?.() === 0) return "/var/lib/berth";
  return join(variables.XDG_DATA_HOME || join(home(), ".local", "share"), "berth");
}

/** A container's user often has none. A command that needs the folder then fails by name, and the rest work. */
function home(): string {
  return unlessThrown(homedir) ?? "/nonexistent";
}
