// Package protection keeps the memory and hugepages that claims were promised available. The scheduler only counts
// them, and the kernel sets nothing aside on a NUMA node, so any pod could take them before their holder does. The
// daemon prevents that by taking NUMA nodes out of the cpuset.mems of other pods. Hugepages are always protected, and
// memory if the NodeConfig has protectMemory.
//
// The [Guard] works in rounds. In each it has [Measure] describe the node, asks package plan which NUMA nodes each pod
// may use, and stores the answer as a [state.Protection]. The reconciler then changes the cgroups, and the inventory
// the offer. The Guard itself writes no cgroup. It also warns the claims whose promises are at risk all the same.
//
// A round runs before a claim is recorded ([Guard.AdmitClaim]) and before a new pod's first container starts
// ([Guard.AdmitPod]), so that nothing depends on a timely sample. That round is skipped if only memory is at stake and
// the last round has left enough of it. Periodic rounds follow what cannot be foreseen: processes outside pods, and
// pods that grow beyond their requests.
package protection
