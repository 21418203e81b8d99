/**
 * Sets `interfaces` to all but loopback. A node's tunnel modules put a placeholder into every network namespace,
 * which cannot be deleted and has no route out.
 */
const FIND_INTERFACES = `interfaces=()
{
  read -r _; read -r _
  while IFS=': ' read -r name _; do
    case $name in
      lo | tunl0 | sit0 | gre0 | gretap0 | erspan0 | ip_vti0 | ip6_vti0 | ip6tnl0 | ip6gre0) ;;
      *) interfaces+=("$name") ;;
    esac
  done
} </proc/net/dev`;

/** The init container runs this, because it alone may change the network. */
export const REMOVE_INTERFACES = `set -e
${FIND_INTERFACES}
for name in "\${interfaces[@]}"; do ip link delete dev "$name"; done`;

/**
 * Process 1 only reaps orphans. The command cannot be process 1, because the node would log its output. The script
 * waits on an empty pipe, because an agent could kill a child process.
 */
export const IDLE = "exec &>/dev/null 3<> <(:); while :; do read -r -u 3; done";

/** Checks the Pod from inside, and only then becomes the command. */
export const VERIFY_AND_RUN = `set -e
refuse() { echo "$1, so nothing was run in it." >&2; exit 1; }
${FIND_INTERFACES}
[ \${#interfaces[@]} = 0 ] || refuse "The Pod still has a network interface (\${interfaces[*]})"
[ ! -e /run/secrets ] && [ ! -e /var/run/secrets ] || refuse "The Pod has secrets in /var/run/secrets"
exec "$@"`;
