import * as z from "zod";

const object = z.record(z.string(), z.unknown());

/** The fields of a Pod that cannot weaken a sandbox. Kubernetes checks what is inside them. */
const Placement = z.strictObject({
  nodeSelector: object.optional(),
  tolerations: z.array(object).optional(),
  affinity: object.optional(),
  priorityClassName: z.string().optional(),
  imagePullSecrets: z.array(object).optional(),
  imagePullPolicy: z.enum(["Always", "IfNotPresent", "Never"]).optional(),
  requests: z.record(z.string(), z.union([z.string(), z.number()])).optional(),
});

export const podPlacement = z.string().transform((json, context) => {
  try {
    return Placement.parse(JSON.parse(json));
  } catch {
    context.addIssue(`give a JSON object with any of ${Object.keys(Placement.shape).join(", ")}, as a Pod has them`);
    return z.NEVER;
  }
});
