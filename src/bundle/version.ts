import { type Frontmatter, textOf } from "./frontmatter.ts";

export interface DeclaredVersion {
  /** As written, so that 1.10 is not 1.1. */
  text: string;
  /** The frontmatter keys that lead to it; or else it ends `heading`. */
  keys?: string[];
  heading?: string;
}

// Without a label, "# Tailwind v4.0" is about somebody else's version.
const LABELLED = /^(?:agent|skill) ?:.* v(\d+(?:\.\d+){0,2}(?:[-+][\w.+-]+)?)$/i;
const ONE_WORD = /^\S+ v(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)$/i;

/** From `version`, else `metadata.version`, else the first heading. */
export function declaredVersion({ fields, body }: Pick<Frontmatter, "fields" | "body">): DeclaredVersion | undefined {
  const own = textOf(fields, "version");
  if (own) return { text: own, keys: ["version"] };
  const [, nested] = Object.entries(fields.get("metadata")?.value ?? {}).find(([key]) => /^version$/i.test(key)) ?? [];
  if (typeof nested === "string" && nested.trim()) return { text: nested.trim(), keys: ["metadata", "version"] };

  const heading = /^#[ \t].{1,200}$/m.exec(body)?.[0].trimEnd();
  const title = heading?.slice(1).trim().replace(/\s+/g, " ") ?? "";
  const text = (LABELLED.exec(title) ?? ONE_WORD.exec(title))?.[1];
  return text ? { text, heading } : undefined;
}
