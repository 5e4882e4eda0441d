// Package status tells users what their claims got, and what is wrong with a claim or with the node.
//
// The other parts of the daemon pass what they learn to a [Reporter]: a claim's record, the pod that owns the claim,
// the fence around its CPUs, and warnings. The Reporter keeps those facts in memory, and a background worker turns
// them into status.devices of the ResourceClaim. Callers therefore never wait for the API server, and a write that
// fails is tried again until it succeeds.
//
// A warning has a reason and a message. A new warning about a claim is added to the claim's status, sent as an Event
// to the claim and its pod, and counted in a metric. A warning about the node is logged, sent as an Event to the Node,
// and shown in a gauge.
//
// The worker also compares each claim with the spec of its pod. It warns if no container uses the claim, if the pod
// requests less than the claim holds, if the pod asks for amounts that the claim overrides, if the claim's hugetlbfs
// hides one of the pod's volumes, or if the pod's other devices are on another NUMA node.
package status
