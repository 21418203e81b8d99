import { BerthError } from "../protocol/errors.ts";

export async function confirmDeletion(message: string): Promise<boolean> {
  if (!process.stdin.isTTY)
    throw new BerthError("failed_precondition", "Nothing was deleted. To delete them, add --yes.");
  return confirm(message);
}

/** Asks at the terminal. Only a yes counts. */
export async function confirm(message: string): Promise<boolean> {
  const prompts = await import("@clack/prompts");
  return (await prompts.confirm({ message, initialValue: false, output: process.stderr })) === true;
}
