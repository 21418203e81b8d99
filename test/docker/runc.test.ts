import { dockerDisks } from "../support/docker.ts";
import { describeClients } from "../support/sandbox-clients-suite.ts";
import { describeExclusive } from "../support/sandbox-exclusive-suite.ts";
import { describeNetwork } from "../support/sandbox-network-suite.ts";
import { describeDriver } from "../support/sandbox-suite.ts";

describeDriver("runc", dockerDisks, { inContainer: true });
describeExclusive("runc", dockerDisks);
describeNetwork("runc", dockerDisks);
describeClients("runc", dockerDisks);
