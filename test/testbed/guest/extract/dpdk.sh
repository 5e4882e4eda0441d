#!/bin/sh
# Usage: build.sh SUITE OWNER
#
# Runs as root. Leaves in "files" Debian's dpdk-testpmd, with the drivers that
# demo/examples/dpdk uses, belonging to OWNER. An emulated node would take minutes to
# import the whole packages, and each process would load every driver.
set -eu
suite=$1 owner=$2
trap 'rm -rf --one-file-system root; chown -R "$owner" .' EXIT
trap 'exit 1' INT TERM

mmdebstrap --variant=extract --architectures=amd64 --include=dpdk-dev "$suite" root

mkdir -p files/lib64 files/usr/lib
(
	cd root
	libraries=lib/x86_64-linux-gnu:usr/lib/x86_64-linux-gnu
	loader=$(find . -type f -name ld-linux-x86-64.so.2)
	cp "$loader" ../files/lib64/
	# The C library opens libgcc_s when a thread is cancelled, so the loader does not list it.
	find . -type f -name libgcc_s.so.1 -exec cp {} ../files/usr/lib/ \;
	for file in usr/bin/dpdk-testpmd \
		usr/lib/x86_64-linux-gnu/dpdk/pmds-*/librte_net_null.so \
		usr/lib/x86_64-linux-gnu/dpdk/pmds-*/librte_mempool_ring.so; do
		cp -L --parents "$file" ../files
		"$loader" --library-path $libraries --list "$file" |
			awk '$2 == "=>" { print $3 }' | xargs cp -L --target-directory=../files/usr/lib
	done
)
