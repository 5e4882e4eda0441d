// Package convert rewrites a pod so that it gets its CPUs, memory and hugepages from a claim of this driver. It does no
// I/O. The webhook calls [Pod] for a pod in admission, and the kubectl plugin calls it for each workload in a file, so
// both give the same result.
//
// These nouns are used throughout:
//
//   - The budget is the pod-level resources, spec.resources, as opposed to those of the containers.
//   - A container has its own CPUs if it asks for a whole number of CPUs, and its requests equal its limits.
//   - The members are the containers that name the claim. With a budget, every container is a member, and the
//     containers without their own CPUs share the rest of the budget. Without a budget, only the containers with their
//     own CPUs and the sharers are members.
//   - A sharer has no CPUs of the claim, but mounts a hugepage volume that another member mounts too (volumes.go).
//   - A CPU set is a number of CPUs to claim, without CPU ids. The containers that run on those CPUs are the set's
//     users.
//   - A part is a group of the claim's requests that must be on one NUMA node. A claim has one part, unless an
//     annotation lets the pod span several NUMA nodes.
//   - The mapping is the NodeConfig setting nodeAllocatableMapping, under which the scheduler counts a claim as part
//     of the pod's requests.
//
// A conversion has these steps:
//
//  1. Read the pod's annotations (settings.go), and undo any earlier conversion (mapping.go, original.go).
//  2. Fill in the resources that the API server would default (resources.go).
//  3. Plan the CPU sets and the memory (plan.go), and lend CPUs to the init containers (initcontainers.go).
//  4. Divide the plan into parts, which gives the claim's requests (divide.go).
//  5. With the mapping or for server-side apply, regroup the requests (onerequest.go). With the mapping, also take the
//     claimed amounts out of the containers so that they are not counted twice (mapping.go).
//  6. Add the requests of the claims that the pod is aligned with (align.go), and put all requests in the order in
//     which the scheduler's allocator finds an answer soonest (order.go).
//  7. Write the requests as a ResourceClaimTemplate (template.go), and make the pod refer to it (convert.go).
//  8. Warn of what will not work in the converted pod (warnings.go).
package convert
