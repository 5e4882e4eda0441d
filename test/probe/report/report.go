// Package report defines what the probe prints.
package report

// Report is what a process sees and can do in its container.
type Report struct {
	// CPUs and Mems are the lists that the kernel allows the process.
	CPUs string `json:"cpus"`
	Mems string `json:"mems"`
	// Env is the environment.
	Env map[string]string `json:"env"`

	// Memory is ordinary anonymous memory.
	Memory Mapping `json:"memory"`
	// AnonymousHugepages were mapped with MAP_HUGETLB.
	AnonymousHugepages Mapping `json:"anonymousHugepages"`
	// FileHugepages were mapped from a file on the hugetlbfs.
	FileHugepages Mapping `json:"fileHugepages"`
	// AnonymousExcess and FileExcess are attempts to map hugepages in the same two ways,
	// with a size that is meant to exceed the limit.
	AnonymousExcess Mapping `json:"anonymousExcess"`
	FileExcess      Mapping `json:"fileExcess"`
}

// Mapping is the outcome of mapping memory and touching every page of it.
type Mapping struct {
	// Errno is the name of the error that mmap gave, such as "ENOMEM".
	Errno string `json:"errno,omitempty"`
	// PageKiB is the page size, from numa_maps.
	PageKiB int `json:"pageKiB,omitempty"`
	// PagesByNode counts the pages on each NUMA node, from numa_maps.
	PagesByNode map[int]int `json:"pagesByNode,omitempty"`
}
