import { testDisks } from "./support/sandbox.ts";
import { describeClients } from "./support/sandbox-clients-suite.ts";

describeClients("local driver", testDisks);
