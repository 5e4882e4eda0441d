#!/bin/sh
# Starts the testbed's runtime and kubelet as they run in a kind node: under a
# systemd of their own, in new cgroup, PID and mount namespaces, with a read-only
# /sys, a fresh /run and the cgroup root /kubelet. The disk and the network stay
# the guest's. It is the main process of a unit, and only for the guest.
set -eu
[ -e /etc/testbed ] || { echo "nest.sh: this is not the testbed's guest" >&2; exit 1; }

if [ $$ != 1 ]; then
	# No process may stay in a cgroup that hands controllers down.
	unit=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
	mkdir "$unit/outside" "$unit/node"
	echo $$ >"$unit/outside/cgroup.procs"
	sed 's/[a-z_]\+/+&/g' "$unit/cgroup.controllers" >"$unit/cgroup.subtree_control"
	# shellcheck disable=SC2016 # the inner shell expands them
	exec unshare --pid --fork --mount --mount-proc --uts \
		sh -c 'echo 0 >"$1/cgroup.procs" && exec unshare --cgroup sh "$0"' "$0" "$unit/node"
fi

umount /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -o remount,bind,ro /sys
mount -t tmpfs -o mode=755 tmpfs /run
mount --make-rshared /

# This systemd knows no other units, so that it cannot disturb the guest's.
units=/run/systemd/system
mkdir -p $units
for service in containerd kubelet; do
	{
		cat /etc/systemd/system/$service.service
		printf '[Unit]\nDefaultDependencies=no\n[Service]\nStandardOutput=append:/var/log/nested-%s.log\n' $service
	} >$units/$service.service
done
sed -i 's|--cloud-provider|--cgroup-root=/kubelet &|' $units/kubelet.service
cat >>$units/kubelet.service <<'EOF'
Slice=kubelet.slice
ExecStartPre=/bin/sh -ec 'cd /sys/fs/cgroup; for dir in . kubelet.slice; do sed "s/[a-z_][a-z_]*/+&/g" cgroup.controllers >$$dir/cgroup.subtree_control; done'
EOF
printf '[Unit]\nDefaultDependencies=no\nWants=containerd.service kubelet.service\n' >$units/node.target

export container=docker SYSTEMD_UNIT_PATH=/run/systemd/system.control:/run/systemd/transient:$units
exec /lib/systemd/systemd --unit=node.target
