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
import type { Part, ToolCall } from "../api/types.ts";

/** Past this many changed lines, the two texts are shown whole. */
const MAX_EDITS = 500;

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
export function describeCall({ name, arguments: args, malformed }: ToolCall): CallText {
  const text = (key: string): string => {
    const value = args[key] ?? "";
    return typeof value === "string" ? value : JSON.stringify(value);
  };
  const list = (key: string): string =>
    Array.isArray(args[key]) && args[key].every((item) => typeof item === "string") ? args[key].join(", ") : text(key);
  const subject = text("path");
  switch (malformed === undefined && name) {
    case "code_execution":
      return { icon: SquareTerminal, label: args.language === "python" ? "Python" : "Command", code: text("code") };
    case "write_file":
      return { icon: FilePlus, label: "Write", subject, diff: marked("+", text("content")), isQuiet: true };
    case "edit_file":
      return {
        icon: FilePen,
        label: args.replace_all ? "Replace all" : "Edit",
        subject,
        diff: diffOf(text("old_text"), text("new_text")),
        isQuiet: true,
      };
    case "read_file":
      return { icon: FileText, label: "Read", subject, isQuiet: true };
    case "list_files":
      return { icon: FolderOpen, label: "List", subject, isQuiet: true };
    case "delete_file":
      return { icon: FileMinus, label: "Delete", subject, isQuiet: true };
    case "use_skill":
      return { icon: Sparkles, label: "Skill", subject: text("name"), isQuiet: true };
    case "url_context":
      return { icon: Globe, label: "Fetch", subject: list("urls"), isQuiet: true };
    case "google_search":
      return { icon: Search, label: "Search", subject: list("queries"), isQuiet: true };
    default:
      return { icon: Wrench, label: "Call", subject: name, code: malformed ?? JSON.stringify(args, null, 2) };
  }
}

function diffOf(before: string, after: string): string {
  const changes = diffLines(before, after, { ignoreNewlineAtEof: true, maxEditLength: MAX_EDITS });
  if (!changes) return marked("-", before) + marked("+", after);
  return changes.map(({ added, removed, value }) => marked(added ? "+" : removed ? "-" : " ", value)).join("");
}

function marked(mark: string, text: string): string {
  return text && `${mark}${text.replace(/\n$/, "").replaceAll("\n", `\n${mark}`)}\n`;
}
