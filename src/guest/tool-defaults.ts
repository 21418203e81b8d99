import { AGENT_EMAIL, CERTIFICATE_FILES } from "./messages.ts";

const DEFAULTS = {
  // The system that these could break is the agent's own.
  PIP_BREAK_SYSTEM_PACKAGES: "1",
  UV_BREAK_SYSTEM_PACKAGES: "1",
  PIP_ROOT_USER_ACTION: "ignore",
  DEBIAN_FRONTEND: "noninteractive",
  // Git's last resort, for an image whose /etc/gitconfig names nobody.
  EMAIL: AGENT_EMAIL,
};
/** Where `uv tool`, `pip --user`, `cargo install` and `go install` put programs. */
const INSTALLED_PROGRAMS = ["/root/.local/bin", "/root/.cargo/bin", "/root/go/bin"];

/** Makes installers, git and Java work as typed, on any image. What the image itself sets stays. */
export function setToolDefaults(variables: NodeJS.ProcessEnv): void {
  for (const [name, value] of Object.entries(DEFAULTS)) variables[name] ??= value;
  // Not among the network's variables, which would replace the image's options. Java ignores a store that is missing.
  const { JAVA_TOOL_OPTIONS: javaOptions = "" } = variables;
  variables.JAVA_TOOL_OPTIONS = `-Djavax.net.ssl.trustStore=${CERTIFICATE_FILES.java} ${javaOptions}`.trim();
  if (variables.PATH) variables.PATH = [...new Set([...variables.PATH.split(":"), ...INSTALLED_PROGRAMS])].join(":");
}
