import { join } from "node:path";
import { fileTree } from "../../test/support/file-tree.ts";
import { describeStore } from "../../test/support/store-suite.ts";
import { openSqlite } from "./sqlite.ts";

describeStore(() => join(fileTree(), "berth.db"), openSqlite);
