import { testDisks } from "./support/sandbox.ts";
import { describeExclusive } from "./support/sandbox-exclusive-suite.ts";

describeExclusive("local driver", testDisks);
