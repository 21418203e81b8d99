import { dockerPool } from "../support/docker.ts";
import { describeClients } from "../support/sandbox-clients-suite.ts";
import { describeExclusive } from "../support/sandbox-exclusive-suite.ts";
import { describeNetwork } from "../support/sandbox-network-suite.ts";
import { describeDriver } from "../support/sandbox-suite.ts";

describeDriver("runc", dockerPool, { inContainer: true });
describeExclusive("runc", dockerPool);
describeNetwork("runc", dockerPool);
describeClients("runc", dockerPool);
