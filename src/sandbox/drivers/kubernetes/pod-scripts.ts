const PID_PIPE = "/run/.pod";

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

/** The init container, which alone may change the network. */
export const REMOVE_INTERFACES = `set -e
${FIND_INTERFACES}
for name in "\${interfaces[@]}"; do ip link delete dev "$name"; done`;

/**
 * Process 1. The command is not, since the node would log its output. This reaps orphans, and ends the container when
 * the command has ended or never came. It starts no child that an agent could kill.
 */
export const WAIT_FOR_COMMAND = `exec &>/dev/null
mkfifo ${PID_PIPE}; exec 3<>${PID_PIPE}
read -r -t 120 -u 3 pid || exit
rm ${PID_PIPE}
while kill -0 "$pid"; do read -r -t 0.5 -u 3 _; done
exit 0`;

/** Checks the Pod from inside, and only then becomes the command. */
export const VERIFY_AND_RUN = `set -e
refuse() { echo "$1, so nothing was run in it." >&2; exit 1; }
${FIND_INTERFACES}
[ \${#interfaces[@]} = 0 ] || refuse "The Pod still has a network interface (\${interfaces[*]})"
[ ! -e /run/secrets ] && [ ! -e /var/run/secrets ] || refuse "The Pod has secrets in /var/run/secrets"
until [ -p ${PID_PIPE} ]; do sleep 0.01; done
echo $$ >${PID_PIPE}
exec "$@"`;
