import type { Command } from "commander";
import { collect } from "./declare.ts";
import { managing } from "./managing.ts";

export function declareSecretCommands(program: Command): void {
  const secret = program.command("secret").description("keep credentials that agents use but never see");
  const load = (): Promise<typeof import("../commands/secret.ts")> => import("../commands/secret.ts");
  managing(
    secret
      .command("set <name>")
      .description("create or rotate a credential; the value comes from a prompt or standard input")
      .option("--header <name>", "the header that carries a token (default: Authorization)")
      .option("--prefix <text>", 'what goes before the token (default: Bearer; "" for nothing)')
      .option(
        "--trust <host>",
        "make it a variable's placeholder, swapped only for this host; may be repeated",
        collect,
      )
      .option("--in <places>", "where a placeholder is swapped: header (the default), query, body")
      .option("--token-url <url>", "make it OAuth2; reads the client secret, then the refresh token")
      .option("--client-id <id>", "the OAuth2 client")
      .option("--scope <scope>", "an OAuth2 scope; may be repeated", collect),
    async (api, name, options) => (await load()).setSecret(api, name, options),
  );
  managing(
    secret.command("list").description("list credentials, without their values").option("--json", "print JSON"),
    async (api, options) => (await load()).listSecrets(api, options),
  );
  managing(secret.command("rm <name>").description("delete a credential"), async (api, name) =>
    (await load()).removeSecret(api, name),
  );
}
