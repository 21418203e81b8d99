/** Where common tools keep logins and keys, as the end of a path. A folder stands for all that it holds. */
const WELL_KNOWN = [
  /\.env(rc|s|[._-][^/]*)?|\.?(secrets?|local|prod|production)\.env|\.dev\.vars/,
  /\.(npmrc|pypirc|pgpass|my\.cnf|git-credentials|dockercfg|s3cfg|boto|terraformrc|vault-token)|[._]netrc/,
  /\.(ssh|gnupg|aws|azure)|\.config\/(gcloud|gh)|\.kube\/config|kubeconfig|\.docker\/config\.json/,
  /\.(cargo|gem)\/credentials(\.toml)?|\.m2\/settings\.xml|\.streamlit\/secrets\.toml|config\/master\.key/,
  /\.?credentials\.(tfrc\.)?json|application_default_credentials\.json|client_secret[^/]*\.json/,
  /\.config\/(hub|glab-cli|doctl|rclone|sops\/age)|\.?huggingface\/(token|stored_tokens)|kaggle\.json|\.oci/,
  /\.(databrickscfg|htpasswd|authinfo|mylogin\.cnf)|token\.pickle|terraform\.tfvars(\.json)?/,
  /id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[^/]*\.(p12|pfx|jks|keystore|ppk|kdbx|tfstate(\.backup)?)/,
];
const CREDENTIAL_PATH = new RegExp(`/(${WELL_KNOWN.map(({ source }) => source).join("|")})$`, "i");

/** These are as often harmless, so they count only with a secret in them. */
const MAY_HOLD_LOGIN =
  /^(\.yarnrc(\.yml)?|\.?bunfig\.toml|\.?(token|auth)\.json|.*\.tfvars(\.json)?|gradle\.properties|\.sentryclirc)$/i;
/** A name for a secret, and a value that is neither empty, a variable, a switch nor a structure. */
const LOGIN =
  /^(?![ \t]*#).*?(token|secret|password|(api|access|secret|private)[_.-]?key|auth|authident)["']?[ \t]*([:=]|[ \t](?="))[ \t]*["']?(?!true\b|false\b|null\b)[^\s"'$={[<:]/im;

const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY( BLOCK)?-----/;
/** In these a key may follow a certificate or other fields. Elsewhere, such as in source code, it is only mentioned. */
const KEY_CONTAINER = /\.(pem|key|json)$/i;

/** Takes an absolute path. */
export function isCredentialPath(path: string): boolean {
  return CREDENTIAL_PATH.test(path);
}

/** `start` is the first part of the file's content. */
export function holdsCredential(name: string, start: string): boolean {
  if (MAY_HOLD_LOGIN.test(name) && LOGIN.test(start)) return true;
  const at = start.trimStart().search(PRIVATE_KEY);
  return at === 0 || (at > 0 && KEY_CONTAINER.test(name));
}
