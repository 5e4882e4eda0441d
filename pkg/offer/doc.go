// Package offer decides what a node can give to claims: its hardware, less what the NodeConfig, the
// kubelet and the host keep back. It does no I/O.
//
// [Compute] turns a machine, a NodeConfig and the [Kubelet]'s reservations into an [Offer]. These
// are the nouns:
//
//   - A [Device] is what the scheduler allocates from. It belongs to one NUMA node and one tier.
//   - A tier is a kind of device. The tiers dedicated, l3, efficiency and isolated hand out
//     exclusive CPUs. The tiers shared and reclaimed are fractional: they hand out milli-CPUs. The
//     tier far-memory has no CPUs.
//   - A CPU pool is a device of the shared tier. Its floor is the CPUs that it always has.
//   - Headroom is the idle CPU time that a device of the reclaimed tier offers.
//   - A NUMA node's memory device has all of the memory and hugepages that the NUMA node offers.
//   - An ordinary pod is a pod without a claim. The offer always leaves such pods a CPU.
//   - A withheld CPU is one that the host's cgroups keep from all pods; see [Withholding].
//   - An [Account] shows, for one resource of one NUMA node, what is not offered and why.
//   - A [HugepagePool] is the number of pages that the NodeConfig wants in one hugepage pool.
//
// In the other direction, [Consumed] reads how much of a device the scheduler allocated to a claim.
//
// The sub-packages are:
//
//   - slices: renders an offer as ResourceSlices.
//   - deviceclass: names and builds the DeviceClasses that select the devices.
//   - transition: moves a node from one offer to the next while claims are allocated.
package offer
