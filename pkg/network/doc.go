// Package network holds network-aware placement, which puts the pods of an
// application close to those they talk to. It is optional, and works with the
// stock scheduler.
//
// An AppGroup says which workloads call which, and a NetworkTopology what it
// costs to cross between zones and between regions. The packages below build
// on one another, and only the last does any I/O:
//
//   - cost is the cost model, from a shared L3 cache to another region.
//   - near finds the CPUs of a pod's peers on a node. It is all that the daemon uses.
//   - diktyo has the types of the two resources.
//   - appgroup turns an AppGroup into a graph, and orders its workloads.
//   - steer picks the next pod of a group, and the node affinity to give it.
//   - gate holds new pods, and releases them as steer decides.
package network
