// Package v1alpha1 holds what users of the driver depend on: the names in its
// ResourceSlices and containers, and its kinds of configuration.
package v1alpha1

// DriverName is the name of the DRA driver, and of its default DeviceClass.
const DriverName = "dra.numa"

// APIVersion is the apiVersion of every kind in this package.
const APIVersion = DriverName + "/v1alpha1"

// Tier says what kind of resources a device hands out.
type Tier string

// The tiers. No CPU is in two devices, [TierReclaimed] aside.
const (
	// TierDedicated is exclusive CPUs, memory and hugepages of one NUMA node.
	TierDedicated Tier = "dedicated"
	// TierL3 is exclusive CPUs that share one L3 cache.
	TierL3 Tier = "l3"
	// TierEfficiency is exclusive CPUs of a hybrid processor's slower cores.
	TierEfficiency Tier = "efficiency"
	// TierIsolated is exclusive CPUs of the kernel's isolcpus parameter.
	TierIsolated Tier = "isolated"
	// TierFarMemory is memory and hugepages of a NUMA node without CPUs.
	TierFarMemory Tier = "far-memory"
	// TierShared is fractions of the CPUs of a [CPUPool].
	TierShared Tier = "shared"
	// TierReclaimed is fractions of the time that unheld CPUs spend idle.
	TierReclaimed Tier = "reclaimed"
)

// The attributes of a device. Those without a domain are in the driver's.
const (
	// AttributeNUMANode is the standard attribute for the id of the NUMA node.
	AttributeNUMANode = "resource.kubernetes.io/numaNode"
	// AttributeDRANetNUMANode repeats that id under the name that DRANET uses.
	AttributeDRANetNUMANode = "dra.net/numaNode"
	// AttributeHomeNode is the nearest NUMA node with both CPUs and memory.
	AttributeHomeNode = "homeNode"
	// AttributeTier is the device's [Tier].
	AttributeTier = "tier"
	// AttributeSocket is the kernel's id of the processor package.
	AttributeSocket = "socket"
	// AttributeThreadsPerCore is the number of CPUs in the largest core.
	AttributeThreadsPerCore = "threadsPerCore"
	// AttributeWholeCores says whether CPU requests round up to whole cores.
	AttributeWholeCores = "wholeCores"
	// AttributeL3Cache identifies the cache of a [TierL3] device on its machine.
	AttributeL3Cache = "l3Cache"
	// AttributePool is the name of a [TierShared] device's pool, and otherwise empty.
	AttributePool = "pool"
	// AttributeRole is the [Role] of the NUMA node, or empty.
	AttributeRole = "role"
	// AttributeCPUList lists the device's CPUs, and AttributeCPUMap the caches and
	// cores of its NUMA node. They are for display: a device lacks one that is too
	// long, or for which its NICs leave no room.
	AttributeCPUList = "cpuList"
	AttributeCPUMap  = "cpuMap"
	// AttributeNICPrefix, followed by the name of a NIC, is true on the devices of the
	// NUMA node next to that NIC, and absent from all others.
	AttributeNICPrefix = "nic." + DriverName + "/"
)

// The capacities of a device. Requests must spell them without a domain.
const (
	CapacityCPU    = "cpu"
	CapacityMemory = "memory"
	// CapacityHugepagesPrefix is followed by a page size, as in "hugepages2Mi".
	CapacityHugepagesPrefix = "hugepages"
)

// The environment of a container that holds a claim. Values are lists such as
// "0-3,8".
const (
	// EnvCPUs names the container's exclusive CPUs.
	EnvCPUs = "DRANUMA_CPUS"
	// EnvPoolCPUs names the floors of the container's pools. It also runs on the
	// CPUs that those borrow.
	EnvPoolCPUs = "DRANUMA_POOL_CPUS"
	// EnvMems names the NUMA nodes of the container's memory.
	EnvMems = "DRANUMA_MEMS"
	// EnvCPUSetPrefix, followed by a claim's UID, names that claim's CPUs for
	// programs that were written for dra-driver-cpu.
	EnvCPUSetPrefix = "DRA_CPUSET_"
)
