// Package pinning makes the cgroups of a node's pods match their claims. It holds
// the createRuntime hook, and what the daemon's NRI plugin and reconciler share
// with the hook. It needs only the standard library, so that the hook starts fast.
//
// # Nouns
//
//   - A grant is what one request of a prepared claim gives to a container.
//   - A holder is a container that runs with a grant. A pod in which no holder has
//     started is an ordinary pod.
//   - The owner of a claim is the one pod whose containers may run with it.
//   - The roster is a directory that lists the prepared claims and their owners. It
//     has an entry for each pod with grants, and a copy of the daemon's node state.
//   - A fence keeps other processes off a holder's exclusive CPUs. Where the kernel
//     allows it, the fence is a cpuset partition. Otherwise the driver only leaves
//     those CPUs out of the other pods' cpusets.
//   - A [Host] is a machine's cgroup tree together with its roster.
//
// # Model
//
// A pod is synced in four steps. The Host reads the pod's roster entry and its
// cgroups. [desired.For] decides what values those cgroups should have. The Host
// writes the files that differ. It then reads back the CPUs and NUMA nodes that the
// kernel really gives each holder, because only that proves that a holder is pinned.
// The values are absolute and not increments, so any step can be repeated.
//
// The hook calls [Host.Admit] before a holder's first instruction, and the
// reconciler calls [Host.Sync] for as long as the pod lives. Both hold the roster's
// lock, and neither needs the other to be running. The NRI plugin calls
// [Host.ConfineNew] for a new pod, and asks [Host.ContainerValues] what to put in a
// container's OCI spec.
//
// # Sub-packages
//
//   - grant defines grants, and their encoding in the hook's arguments.
//   - desired decides the values of cgroups. It does no I/O.
//   - cgroup finds pods in the cgroup tree, and reads and writes their files.
//   - hugetlbfs gives a container its pod's shared hugetlbfs, and uncovers its own volumes.
//   - roster reads, writes and locks the roster.
//
// The hook also sets the one limit of a holder that is no cgroup value: its real-time priority.
//
// To manage another cgroup file, add a field in desired/values.go, a rule in
// desired/desired.go and a setting in cgroup/settings.go. Check the daemon's packages
// nri and reconciler too. They pass cgroup values on to the runtime and to systemd,
// and watch the cgroup files for drift.
package pinning
