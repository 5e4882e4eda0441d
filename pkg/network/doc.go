// Package network has the model of network-aware placement, which puts the pods of an
// application close to the pods that they talk to. The feature is optional, and works with the
// stock scheduler. Nothing in this folder does any I/O.
//
// An AppGroup describes an application. Its workloads are sets of pods, such as
// Deployments, and each workload is identified by its selector: the value of a label on its
// pods. An edge says that one workload calls another. It may bound the network cost between the
// two, and ask for bandwidth. A pod's peers are the pods at the other end of its workload's edges.
//
// A NetworkTopology gives the cost and the bandwidth of links. A link is one direction of the
// connection between two zones or two regions. A domain is one zone of one region.
//
// The sub-packages build on one another, in this order:
//
//   - cost is the cost model, from a shared L3 cache to another region.
//   - diktyo has the Go types of AppGroup and NetworkTopology, which the Diktyo project defines.
//   - appgroup validates an AppGroup, turns it into a graph, and orders its workloads.
//   - steer picks the next pod of an AppGroup, and decides which node affinity to give that pod.
//
// Two packages outside this folder act on the model. Package controller/gate chooses among
// nodes: it holds new pods with a scheduling gate, and ungates them as steer decides. Package
// placement chooses inside a node: its peers.go finds the CPUs of a pod's peers, so that the
// daemon can prefer the L3 caches nearest to them. The daemon imports only cost from this folder.
package network
