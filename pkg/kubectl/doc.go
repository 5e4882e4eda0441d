// Package kubectl is the logic of the kubectl plugin, kubectl-numa, which runs on a user's machine. The flags and help
// of its commands are in cmd/kubectl-numa, and the conversion of a single pod is in package convert, because the
// controller's webhook shares it.
//
// The plugin never talks to the driver. It knows only the API objects that the user may read, or the files that the
// user names, and it imports nothing that acts on a node. A command first reads its input, then computes a report
// without any I/O, and then prints the report as text, JSON or YAML:
//
//	API server → fetch → snapshot → top, explain
//	files      → manifest         → simulate, convert
//
// # Nouns
//
//   - A snapshot is the API objects that one command has read, with a note of what the user was not allowed to read.
//   - A share is the part of one device that one request was given: the amounts that the scheduler allocated, and the
//     CPUs and NUMA nodes that the daemon has reported in the claim's status.
//   - A view is what the scheduler knows of one node: its ResourceSlices, the DeviceClasses, and what is allocated.
//   - An option is one way to meet a request: its "exactly", or one entry of its "firstAvailable".
//   - A workload is a Pod or one pod template of an object. A demand is a workload's equal pods in a simulation, or a
//     claim that no pod names.
//   - A misfit is one reason why a claim does not fit one node.
//   - A finding is one thing that `kubectl numa explain` tells the user about a pod. Similar misfits of many nodes
//     make one finding.
//
// # Packages
//
//   - fetch reads snapshots from the API server. No other package here uses the network.
//   - snapshot defines snapshots, and extracts the shares from claims.
//   - top reports who holds what on each node, and what is free.
//   - explain reports why a pod waits, or where it is placed and what it did not get.
//   - simulate runs the scheduler's allocator on a view and diagnoses misfits. Package explain uses it for real nodes.
//     For `kubectl numa simulate` it also picks a node for each pod, and each claim's CPUs and NUMA nodes.
//   - manifest reads Kubernetes objects from the user's files, finds their workloads, and writes them back with edits.
//     For `kubectl numa convert` it converts the workloads' pods, and adds the claim templates.
package kubectl
