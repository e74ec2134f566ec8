#!/usr/bin/env bash
# A kubelet with containerd and runc, for the tests. It is the first process of new mount and PID namespaces, in a network
# namespace of the tests' own. /proc/sys and the cgroups are read-only there, so nothing on the machine changes, and
# limits are not enforced. Usage, in an empty folder: node.sh RUNTIME_FOLDER KUBELET KUBECONFIG ADDRESS
set -euo pipefail
runtime=$1 kubelet=$2 kubeconfig=$3 address=$4
export PATH=$PWD/bin:$runtime/usr/bin:$runtime/usr/sbin:$PATH

hostname node
mount --bind -o ro /proc/sys /proc/sys
# The kubelet sets these unless they read as it likes, so it is shown copies.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  copy=$(mktemp sysctl.XXXX)
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done
findmnt -rno TARGET -t cgroup,cgroup2 | xargs -n1 mount -o remount,bind,ro
for private in /run /var/lib /var/log; do mount -t tmpfs tmpfs $private; done
mount --make-rshared /

mkdir -p bin cni
printf '#!/bin/sh\nexec %s --rootless=true "$@"\n' "$runtime/usr/sbin/runc" >bin/runc
chmod +x bin/runc
cat >cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp",
  "ipam": {"type": "host-local", "subnet": "198.51.100.0/24", "routes": [{"dst": "0.0.0.0/0"}]}}]}
END
cat >containerd.toml <<END
version = 2
root = "/var/lib/containerd"
[plugins."io.containerd.internal.v1.opt"]
path = "$PWD/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:local"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {bin_dir = "$runtime/usr/lib/cni", conf_dir = "$PWD/cni"}
END
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
address: $address
staticPodPath: $PWD/static
fileCheckFrequency: 1s
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
enforceNodeAllocatable: []
# Without cgroups, the kubelet can panic while it checks a resize.
featureGates: {InPlacePodVerticalScaling: false}
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
oomScoreAdj: 0
resolvConf: ""
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
serializeImagePulls: false
END

mkdir -p static
containerd -c containerd.toml >containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
for image in images/*.tar; do ctr -n k8s.io images import "$image"; done
# As systemd does on a real node, this shell reaps orphans, and starts the kubelet again if it ends.
while :; do
  "$kubelet" --config kubelet.yaml --kubeconfig "$kubeconfig" --node-ip "$address" --hostname-override node ||
    echo "the kubelet has ended with status $?"
done
