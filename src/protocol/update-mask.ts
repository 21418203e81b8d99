import * as z from "zod";

export const UpdateMaskSchema = z.object({
  update_mask: z
    .string()
    .transform((mask) => mask.split(",").map((field) => field.trim()))
    .optional(),
});

/** With no mask, the fields that were sent change. With one, only its fields do, and one that was not sent is unset. */
export function patched<Resource extends object>(
  resource: Resource,
  changes: Partial<Resource>,
  mask: string[] | undefined,
): Resource {
  if (!mask || mask.includes("*")) return { ...resource, ...changes };
  const fields = mask.filter(Boolean).map((field) => [field, changes[field as keyof Resource]]);
  return { ...resource, ...Object.fromEntries(fields) };
}
