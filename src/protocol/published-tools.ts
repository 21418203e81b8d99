type Arguments = Record<string, unknown>;

/** The file tools as Google's newer base agent names them. The first base agent's names are Berth's own. */
export const PASCAL_CASE_TOOLS = new Map<string, { name: string; arguments(args: Arguments): Arguments }>([
  [
    "read_file",
    {
      name: "view_file",
      arguments: (args) => ({
        AbsolutePath: args.path,
        StartLine: args.start_line,
        EndLine: args.end_line,
        ContentOffset: args.byte_offset,
      }),
    },
  ],
  [
    "write_file",
    {
      name: "write_to_file",
      arguments: (args) => ({ TargetFile: args.path, CodeContent: args.content, Overwrite: true }),
    },
  ],
  [
    "edit_file",
    {
      name: "replace_file_content",
      arguments: (args) => ({ TargetFile: args.path, TargetContent: args.old_text, ReplacementContent: args.new_text }),
    },
  ],
  ["list_files", { name: "list_dir", arguments: (args) => ({ DirectoryPath: args.path }) }],
]);
