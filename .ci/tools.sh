# Each with_… function fetches the programs that a suite needs, once, and runs a command with them on its PATH.

# Postgres and the sandboxes run as other users, who must be able to reach it.
TOOLS=${TMPDIR:-/tmp}/berth-ci-tools-$(id -u)
mkdir -p -m 755 "$TOOLS"
[[ -O $TOOLS ]] || { echo "$TOOLS belongs to another user. Delete it." >&2; exit 1; }

as_root() { if [[ $(id -u) == 0 ]]; then "$@"; else sudo "$@"; fi; }

apt_update() { [[ -v apt_is_updated ]] || { as_root apt-get update --quiet && apt_is_updated=yes; }; }

apt_install() {
  apt_update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --yes --quiet --no-install-recommends "$@"
}

# Installing these packages would start system services.
apt_unpack() {
  for package; do
    [[ -e $TOOLS/$package.done ]] && continue
    apt_update
    (cd "$TOOLS" && apt-get download "$package" && dpkg-deb --extract "$package"_*.deb debian && touch "$package.done")
  done
}

conda_create() {
  [[ -e $TOOLS/$1.done ]] && return
  micromamba create --yes --quiet --prefix "$TOOLS/$1" --channel conda-forge "${@:2}"
  touch "$TOOLS/$1.done"
}

DEBIAN_PATH=$TOOLS/debian/usr/bin:$TOOLS/debian/usr/sbin:$TOOLS/debian/usr/lib/cni

fetch_container_runtime() {
  apt_install debootstrap iproute2 iptables libdevmapper1.02.1 libseccomp2
  apt_unpack containerd runc
}

with_node_24() {
  conda_create node24 nodejs=24
  PATH=$TOOLS/node24/bin:$PATH "$@"
}

with_package_tools() { "$@"; }

# A sandbox has the programs that are installed on the host.
with_repositories_tools() {
  [[ -x /usr/local/go/bin/go || -x /usr/bin/go ]] || apt_install golang-go
  [[ -x /usr/bin/javac ]] || apt_install default-jdk-headless
  [[ -x /usr/bin/wget && -x /usr/bin/chromium ]] || apt_install wget chromium
  PATH=$PATH:/usr/local/go/bin "$@"
}

with_disks_tools() { "$@"; }

with_registry_tools() {
  apt_unpack docker-registry
  conda_create oras oras
  PATH=$DEBIAN_PATH:$TOOLS/oras/bin:$PATH "$@"
}

with_docker_tools() {
  fetch_container_runtime
  apt_unpack docker.io runsc
  as_root env PATH="$DEBIAN_PATH:$PATH" "$@"
}

with_cluster_tools() {
  fetch_container_runtime
  apt_unpack containernetworking-plugins
  conda_create cluster kubernetes-{server,node,client}=1.34 kubernetes-helm etcd seaweedfs postgresql
  as_root env PATH="$DEBIAN_PATH:$TOOLS/cluster/bin:$PATH" "$@"
}
