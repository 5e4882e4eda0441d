package v1alpha1

// CPUPool is a set of CPUs that claims share in fractions, and that is closed to
// other pods.
type CPUPool struct {
	// Name is in the names of the pool's devices and of its DeviceClass.
	Name string `json:"name"`

	// CPUsPerNUMANode is the floor, which is taken out of the exclusive CPUs.
	CPUsPerNUMANode int64 `json:"cpusPerNUMANode"`

	// MaxCPUsPerNUMANode is how far the pool may grow under pressure, by borrowing
	// CPUs that no claim holds. The default is twice the floor.
	MaxCPUsPerNUMANode int64 `json:"maxCPUsPerNUMANode,omitempty"`

	// Overcommit is how many CPUs claims may take for each one of the floor. The
	// default is 1.
	Overcommit float64 `json:"overcommit,omitempty"`

	// NUMANodes is a list such as "0-1". The default is every NUMA node with CPUs.
	NUMANodes string `json:"numaNodes,omitempty"`
}

// Role sets NUMA nodes aside for one kind of work. It is an attribute of their
// devices, and has a DeviceClass.
type Role struct {
	Name string `json:"name"`
	// NUMANodes is a list such as "0-1". A NUMA node has one role at most.
	NUMANodes string `json:"numaNodes"`
}

// NodeAgent picks pods that are kept on the reserved CPUs.
type NodeAgent struct {
	// Namespace is required, because a pod's author chooses its labels.
	Namespace string `json:"namespace"`
	// MatchLabels narrows the rule to the pods that were created with these labels.
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
}
