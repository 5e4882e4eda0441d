#!/bin/sh
# Usage: noise.sh GATEWAY
#
# Keeps the node busy as its own services might. It runs outside all pods, and on any CPU.
gateway=$1
forever() { while :; do "$@"; done; }

# One burst of work, and a short sleep, which makes the scheduler look for a CPU again.
work() {
	i=0
	while [ $i -lt 3000 ]; do i=$((i + 1)); done
	sleep 0.01
}
# The data goes through the page cache, and so through the kernel's unbound workers.
write() { dd if=/dev/zero of="/var/tmp/noise.$1" bs=64k count=8 status=none && sync; }
read_direct() { dd if=/dev/vda of=/dev/null bs=4k count=200 iflag=direct status=none; }
traffic() { busybox ping -q -i 0.005 "$1" >/dev/null; }

traffic "$gateway" &
for nic in /sys/class/net/eth[1-9]*; do
	[ -e "$nic" ] || continue
	n=${nic##*eth}
	ip address replace "10.97.$n.2/24" dev "eth$n"
	ip link set "eth$n" up
	traffic "10.97.$n.1" &
done
for n in 1 2; do
	forever write $n &
	forever read_direct &
done
# With fewer workers than CPUs, each could have an idle CPU.
for _ in $(seq $(($(nproc --all) * 3 / 2))); do
	forever work &
done
wait
