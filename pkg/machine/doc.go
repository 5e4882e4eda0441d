// Package machine describes a node's hardware, and reads that description from sysfs. It only
// reads: package offer decides what claims may have of the hardware.
//
// [Read] returns a [Machine], a snapshot that is made of these parts:
//
//   - A CPU is what the kernel calls one: a hardware thread.
//   - A core is a set of sibling CPUs. A hybrid processor has efficiency cores, which are slower
//     than its other cores.
//   - An L3 cache is the set of CPUs that share it.
//   - A [Socket] is a processor package.
//   - A [NUMANode] has CPUs, memory, both or neither. Its memory includes one hugepage pool for each
//     page size.
//   - A [NIC] is a physical network interface, and is attached to a NUMA node.
//
// Ids are the kernel's. They may be sparse, so an id is never an index into a list. Cores and
// caches are identified by their CPUs, because the kernel's ids for them may be missing, or repeat
// across sockets.
//
// The host root is the directory that holds the machine's sys/ and proc/. It may be a mount of the
// real ones, a copy of the [Files] of another machine, or a generated tree.
//
// The sub-packages are:
//
//   - mask: sets of CPU or NUMA node ids.
//   - hugepage: page sizes, and amounts of memory by page size.
//   - cpumap: a text form of CPUs, cores and caches that fits in a device attribute.
//   - kernelfile: a cheap way to read the files of sysfs, procfs and cgroups.
//   - synthetic: generated machines, for simulation and tests.
//
// The hook imports mask, hugepage and kernelfile, so those packages use only the standard library.
package machine
