// Package node is the daemon, "dranuma node", which runs on every node. This package
// wires the daemon's parts together, recovers lost records at start, and cleans the node
// when the driver is retired. Each part is a package below it.
//
// The parts meet in package state, which owns the desired state of the node:
//
//	inventory ── the offer ────────┐            ┌─► node.json ─► the hook
//	prepare ──── the held CPUs ────┤            │
//	qos ──────── the adjustment ───┼─► state ───┼─► reconciler ─► running pods
//	protection ─ pods' NUMA nodes ─┤            │
//	nri ──────── the node agents ──┘            └─► nri ────────► new pods
//
// These parts run in the background:
//
//   - inventory rereads the machine, the NodeConfig and the kubelet, and publishes what
//     the node offers as ResourceSlices.
//   - prepare serves the kubelet. It gives each allocated claim a record, which says
//     which CPUs and how much memory the claim holds.
//   - nri serves the container runtime. It confines new pods, and puts the desired
//     values into the OCI spec of each container of a pod with a claim.
//   - reconciler moves running pods when the state changes, and repairs drift: a cgroup
//     value that the kubelet or systemd has overwritten.
//   - holders watches the node's pods, to find a container that names a claim but that the hook
//     has not reached.
//   - qos samples the load, and has a policy decide the adjustment: the CPUs that pools
//     borrow, and the rations of reclaimed time.
//     Below it, package sample reads the kernel's counters, and package policy decides.
//   - protection decides which NUMA nodes each pod may use, so that the memory and hugepages
//     of claims stay available. prepare and nri wait for it. Below it, package plan decides.
//   - quiet applies the tuning of claims to the host's interrupts, idle states and governors, and restores them.
//     prepare waits for it. Below it, package plan decides.
//   - status writes each claim's status, and sends Events. It has package alignment find a pod's devices that are on
//     another NUMA node than its claim.
//
// The running parts use these packages:
//
//   - ledger stores the records durably. It is the only proof of which claim holds what.
//   - cdi writes the CDI specs, which make the runtime run the hook with a claim's grants.
//   - irq reads the names and counts of device interrupts.
//   - podresources asks the kubelet where the devices of device plugins are.
//   - backoff spaces out the retries of calls to the API server and the kubelet.
//   - tick times the periodic loops, so that they wake together.
//   - metrics defines the Prometheus metrics.
//   - preflight checks that a node and its cluster can run the driver.
//
// Package doctor implements "dranuma doctor", which compares the ledger with the CDI specs, the roster and the cgroups.
// Package inspect implements "dranuma inspect" and the metrics about holders, which show what disturbs a holder.
// Both commands run beside the daemon, and change nothing.
package node
