import { expect, test } from "vitest";
import { createProgram } from "./program.ts";

function sections(command, words = []) {
  const name = [...words, command.name()];
  if (command.commands.length > 0) return command.commands.flatMap((each) => sections(each, name));
  const cell = (text) => text.replaceAll("|", "\\|");
  const help = command.createHelp();
  const rows = [
    ...command.registeredArguments
      .filter(({ description }) => description)
      .map((each) => [each.name(), help.argumentDescription(each)]),
    ...command.options
      .filter(({ helpGroupHeading }) => !helpGroupHeading)
      .map((each) => [each.flags, help.optionDescription(each)]),
  ].map(([term, meaning]) => `| \`${cell(term)}\` | ${cell(meaning)} |`);
  const table = rows.length > 0 ? ["", "| Argument | Meaning |", "| --- | --- |", ...rows] : [];
  const summary = command.description().replace(/^./, (first) => first.toUpperCase());
  return [
    [`## ${name.join(" ")}`, "", `\`${name.join(" ")} ${command.usage()}\``, "", `${summary}.`, ...table].join("\n"),
  ];
}

test("docs/commands.md is made from the program", async () => {
  const head =
    "# Commands\n\nMade from the code. Most commands also take [settings](settings.md) as flags, which `--help` lists.";
  await expect(`${[head, ...sections(createProgram())].join("\n\n")}\n`).toMatchFileSnapshot(
    "../../../docs/commands.md",
  );
});
