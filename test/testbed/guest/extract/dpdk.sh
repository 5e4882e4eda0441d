# shellcheck shell=sh
# Debian's dpdk-testpmd, with only the drivers that demo/examples/dpdk uses, because each
# process loads every driver.
bootstrap extract dpdk-dev
copy_linked files root/usr/bin/dpdk-testpmd \
	root/usr/lib/x86_64-linux-gnu/dpdk/pmds-*/librte_net_null.so \
	root/usr/lib/x86_64-linux-gnu/dpdk/pmds-*/librte_mempool_ring.so
# The C library opens libgcc_s when a thread is cancelled, so the loader does not list it.
find root -type f -name libgcc_s.so.1 -exec cp {} files/usr/lib/ \;
