#!/bin/bash
# A Kubernetes of one node, in the current folder. It must run in private namespaces: see kubernetes.ts.
set -euo pipefail
[ "$(readlink /proc/self/ns/mnt)" != "$OUTER_MOUNTS" ]
here=$PWD

mkdir -p var-lib sysctl cni
mount --bind var-lib /var/lib
# Unmounting a container flushes the whole filesystem under it, which on a busy disk takes seconds.
mkdir /var/lib/containerd
mount -t tmpfs tmpfs /var/lib/containerd
# The kubelet sets these for the whole machine, unless it finds them set.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  stand_in=sysctl/$(basename "${setting%=*}")
  echo "${setting#*=}" >"$stand_in"
  mount --bind "$stand_in" "/proc/sys/${setting%=*}"
done

# With no address of its own, a bridge takes its lowest port's. A new Pod could then cut the others off for 40 seconds.
ip link add pods address 02:00:00:00:00:01 type bridge
ip address add "$NODE_ADDRESS/16" dev pods
# There is no kube-proxy, so the API server listens on its Service's address itself.
ip address add 10.96.0.1/32 dev lo
ip link set pods up

cat >cni/pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods",
  "ipam": {"type": "host-local", "subnet": "$NODE_ADDRESS_RANGE", "gateway": "$NODE_ADDRESS", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$PAUSE_IMAGE"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "$(dirname "$(command -v host-local)")", conf_dir = "$here/cni" }
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
featureGates: { KubeletInUserNamespace: true }
evictionHard: { memory.available: 100Mi }
imageGCHighThresholdPercent: 100
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: $here/volume-plugins
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
END

openssl genrsa -out accounts.key 2048
containerd --config containerd.toml &>containerd.log &
etcd --data-dir /run/etcd &>etcd.log &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --secure-port 443 \
  --advertise-address "$NODE_ADDRESS" --service-cluster-ip-range 10.96.0.0/16 \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-account-issuer https://localhost --token-auth-file tokens.csv --authorization-mode RBAC \
  --allow-privileged --kubelet-preferred-address-types InternalIP &>apiserver.log &

until ctr version &>/dev/null; do sleep 0.1; done
until kubectl get --raw /readyz &>/dev/null; do sleep 0.2; done

common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
kube-scheduler "${common[@]}" &>scheduler.log &
kube-controller-manager "${common[@]}" --service-account-private-key-file accounts.key \
  --root-ca-file certificates/apiserver.crt --flex-volume-plugin-dir "$here/volume-plugins" &>controllers.log &

# A test restarts the kubelet to change its flags.
printf %s --pod-max-pids=1024 >kubelet.flags
while :; do
  kubelet --kubeconfig "$KUBECONFIG" --config kubelet.yaml --node-ip "$NODE_ADDRESS" --hostname-override node \
    $(cat kubelet.flags) &>>kubelet.log &
  echo $! >kubelet.pid
  wait $! || sleep 0.1
done
