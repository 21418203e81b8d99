import { testDisks } from "./support/sandbox.ts";
import { describeNetwork } from "./support/sandbox-network-suite.ts";

describeNetwork("local driver", testDisks);
