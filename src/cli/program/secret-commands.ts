import { type BerthCommand, collect } from "./declare.ts";

export function declareSecretCommands(program: BerthCommand): void {
  const secret = program.command("secret").description("keep credentials that agents use but never see");
  const load = () => import("../commands/secret.ts");
  secret
    .command("set <name>")
    .description("create or rotate a credential; the value comes from a prompt or standard input")
    .option("--header <name>", "the header that carries a token (default: Authorization)")
    .option("--prefix <text>", 'what goes before the token (default: Bearer; "" for nothing)')
    .option("--trust <host>", "make it a variable's placeholder, swapped only for this host; may be repeated", collect)
    .option("--in <places>", "where a placeholder is swapped: header (the default), query, body")
    .option("--token-url <url>", "make it OAuth2; reads the client secret, then the refresh token")
    .option("--client-id <id>", "the OAuth2 client")
    .option("--scope <scope>", "an OAuth2 scope; may be repeated", collect)
    .manages(load, "setSecret");
  secret
    .command("list")
    .description("list credentials, without their values")
    .option("--json", "print JSON")
    .manages(load, "listSecrets");
  secret.command("rm <name>").description("delete a credential").manages(load, "removeSecret");
}
