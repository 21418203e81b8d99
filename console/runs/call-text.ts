import { diffLines } from "diff";
import {
  FileMinus,
  FilePen,
  FilePlus,
  FileText,
  FolderOpen,
  Globe,
  type LucideIcon,
  Search,
  Sparkles,
  SquareTerminal,
  Wrench,
} from "lucide-react";
import type { CallDisplay, Part } from "../api/types.ts";
import type { CallStep } from "./timeline.ts";

/** Past this many changed lines, the two texts are shown whole. */
const MAX_EDITS = 500;

const ICONS: Record<CallDisplay["kind"], LucideIcon> = {
  execute: SquareTerminal,
  read: FileText,
  create: FilePlus,
  edit: FilePen,
  list: FolderOpen,
  delete: FileMinus,
  skill: Sparkles,
  fetch: Globe,
  search: Search,
  other: Wrench,
};

export interface CallText {
  icon: LucideIcon;
  label: string;
  subject?: string;
  code?: string;
  diff?: string;
  /** A result that is no error then says nothing new, or only what was asked for. */
  isQuiet?: boolean;
}

export function textOf(parts: Part[]): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}

/** The arguments are the model's, so they may have any shape. */
export function describeCall({ name, arguments: args, malformed, display }: CallStep["call"]): CallText {
  if (!display || malformed !== undefined) {
    return { icon: Wrench, label: "Call", subject: name, code: malformed ?? JSON.stringify(args, null, 2) };
  }
  const text = (key: string): string => {
    const value = args[key] ?? "";
    return typeof value === "string" ? value : JSON.stringify(value);
  };
  const list = (key: string): string =>
    Array.isArray(args[key]) && args[key].every((item) => typeof item === "string") ? args[key].join(", ") : text(key);
  const { kind, label, subject, code, diff } = display;
  return {
    icon: ICONS[kind],
    label,
    subject: subject && list(subject),
    code: code && text(code),
    diff: diff && (diff.before ? diffOf(text(diff.before), text(diff.after)) : marked("+", text(diff.after))),
    isQuiet: kind !== "execute",
  };
}

function diffOf(before: string, after: string): string {
  const changes = diffLines(before, after, { ignoreNewlineAtEof: true, maxEditLength: MAX_EDITS });
  if (!changes) return marked("-", before) + marked("+", after);
  return changes.map(({ added, removed, value }) => marked(added ? "+" : removed ? "-" : " ", value)).join("");
}

function marked(mark: string, text: string): string {
  return text && `${mark}${text.replace(/\n$/, "").replaceAll("\n", `\n${mark}`)}\n`;
}
