import { AGENT_EMAIL } from "./messages.ts";

const DEFAULTS = {
  // The system that these could break is the agent's own.
  PIP_BREAK_SYSTEM_PACKAGES: "1",
  UV_BREAK_SYSTEM_PACKAGES: "1",
  PIP_ROOT_USER_ACTION: "ignore",
  // Git's last resort, for an image whose /etc/gitconfig names nobody.
  EMAIL: AGENT_EMAIL,
};
/** Where `uv tool`, `pip --user`, `cargo install` and `go install` put programs. */
const INSTALLED_PROGRAMS = ["/root/.local/bin", "/root/.cargo/bin", "/root/go/bin"];

/** Makes installers and git work as typed, on any image. What the image itself sets stays. */
export function setToolDefaults(variables: NodeJS.ProcessEnv): void {
  for (const [name, value] of Object.entries(DEFAULTS)) variables[name] ??= value;
  if (variables.PATH) variables.PATH = [...new Set([...variables.PATH.split(":"), ...INSTALLED_PROGRAMS])].join(":");
}
