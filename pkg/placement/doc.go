// Package placement decides what a claim gets on its node: which CPUs, and which NUMA nodes for its
// memory. It does no I/O, so the daemon and the simulator reach the same decisions.
//
// A claim has four forms. Each has one name, which all of the code uses:
//
//   - The claim is the ResourceClaim, as the API server has it.
//   - The allocation ([Allocation]) is what the scheduler gave the claim from this driver's devices
//     on one node. It has one result for each allocated device. A result says how much the claim
//     gets, but not which CPUs.
//   - The record ([Record]) is the placement of an allocation. It has one share for each result, and
//     a share names the CPUs and NUMA nodes. The node's ledger stores the record.
//   - A grant ([grant.Grant]) is what one request of the claim gives to a container: the sum of the
//     request's shares. A container that runs with a grant is a holder.
//
// [AllocationOf] turns a claim into an allocation, [Placer.Place] turns the allocation into a
// record, and [Record.Grants] turns the record into grants.
//
// A [Placer] places allocations on the devices of one offer. It keeps no state about claims: its
// caller says which CPUs are held, that is, are in the records of other claims. If a device has
// enough free CPUs, placement succeeds. A preference that cannot be met only adds a warning to the
// share. Two preferences depend on other claims:
//
//   - A claim's config can put the claim in a group, and can list groups in its awayFrom field. The
//     claim is kept out of the L3 caches of the listed groups' claims, and vice versa.
//   - A pod can be a [Member] of an AppGroup. Its peers are the members that it talks to, and its
//     CPUs are placed near theirs.
//
// The sub-package cpus has the algorithm that picks CPUs from one device.
package placement
