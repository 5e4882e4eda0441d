// Package qos measures a node's load while pods run, and in response resizes pools and limits reclaimed pods. It
// serves two optional features of the NodeConfig:
//
//   - A pool is a set of CPUs that containers share. It always has the CPUs of its floor, and under load it borrows
//     exclusive CPUs that no claim holds.
//   - Reclaimed time is CPU time that other pods leave idle. The headroom is the amount that the scheduler is offered.
//     While other pods are waiting for the CPUs, reclaimed containers are squeezed: each is limited to a ration, which
//     is a proportion of its claim. If the machine is short of memory, reclaimed pods are evicted.
//
// In each period the [Loop] has package sample read the kernel's counters, and asks a policy from package policy what
// to do about them. It turns the decision into a [state.Adjustment], and the reconciler then changes the cgroups. The
// loop writes no cgroup itself.
//
// The loop does not rely on the policy for safety. Whatever the policy decides, no held CPU is lent to a pool, and
// only pods that run on nothing but reclaimed time are evicted.
package qos
