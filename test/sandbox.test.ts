import { testDisks } from "./support/sandbox.ts";
import { describeDriver } from "./support/sandbox-suite.ts";

describeDriver("local driver", testDisks);
