import { describeCheckpoints } from "../support/checkpoint-suite.ts";
import { describeContainers } from "../support/container-suite.ts";
import { dockerServer } from "../support/docker-servers.ts";

const seeds = (process.env.SEED ?? "1").split(",").map(Number);

for (const [runtime, steps] of Object.entries({ runc: 8, runsc: 4 })) {
  const start = (flags) => dockerServer({ sandboxRuntime: runtime, ...flags });
  describeCheckpoints(runtime, start, { seeds, steps: Number(process.env.STEPS ?? steps), inContainer: true });
  describeContainers(runtime, start);
}
