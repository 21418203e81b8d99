import { CommanderError } from "commander";
import { BerthError } from "../protocol/errors.ts";
import { EXIT } from "./exit-codes.ts";
import { createProgram } from "./program/program.ts";
import { paint, plain, tell } from "./terminal.ts";

// A reader such as `head` may leave early. That is no reason to abandon a run.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof BerthError) tell(`${paint("red", "error:")} ${plain(error.message)}`);
  else if (!(error instanceof CommanderError)) console.error(error);
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? EXIT.done : EXIT.couldNotRun;
}
