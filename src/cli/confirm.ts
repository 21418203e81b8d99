import { BerthError } from "../protocol/errors.ts";

export async function confirmDeletion(message: string): Promise<boolean> {
  if (!process.stdin.isTTY)
    throw new BerthError("failed_precondition", "Nothing was deleted. To delete them, add --yes.");
  const { confirm } = await import("@clack/prompts");
  return (await confirm({ message, initialValue: false, output: process.stderr })) === true;
}
