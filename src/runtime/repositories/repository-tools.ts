import { posix } from "node:path";
import type { Tool } from "../../harness/tool.ts";
import { builtInTool } from "../../harness/tools/built-in.ts";
import type { TextPart } from "../../protocol/conversation.ts";
import { parentOf } from "../../protocol/file-state.ts";
import type { Guidance } from "./guidance.ts";

/** Makes tools work from the repository's top, and adds a folder's instructions to the first result that concerns it. */
export function inRepository(tools: Tool[], { path: top, guides }: Guidance): Tool[] {
  const untold = new Map([...guides].filter(([folder]) => folder !== top));
  function guidesFor(paths: string[]): TextPart[] {
    const parts: TextPart[] = [];
    for (const path of untold.size > 0 ? paths : []) {
      for (let folder = posix.resolve(top, path); folder.length > top.length; folder = parentOf(folder)) {
        const guide = untold.get(folder);
        untold.delete(folder);
        if (guide)
          parts.unshift({ type: "text", text: `\n\n[Berth] In ${folder}, also follow ${guide.file}:\n${guide.text}` });
      }
    }
    return parts;
  }

  return tools.map((tool) => {
    const { isFileTool, display } = builtInTool(tool.name) ?? {};
    if (!isFileTool && display?.({}).kind !== "execute") return tool;
    const absolute = (args: { path: string }) => ({
      ...args,
      path: args.path.startsWith("/") ? args.path : `${top}/${args.path}`,
    });
    return {
      ...tool,
      description: tool.description.replace("starts in /:", `starts in ${top}:`),
      // Hooks see the arguments as they are parsed, and must judge the path that is really used.
      parameters: isFileTool
        ? tool.parameters.transform((args) => absolute(args as { path: string }))
        : tool.parameters,
      async run(args, context) {
        const output = await tool.run(args, { ...context, workingFolder: top });
        const { path, code = "" } = args as { path?: string; code?: string };
        const named = path === undefined ? code.split(/[\s"'`;&|<>()=,]+/) : [path];
        return { ...output, content: [...output.content, ...guidesFor(named)] };
      },
    };
  });
}
