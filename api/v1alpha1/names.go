// Package v1alpha1 is the public API of the driver. It has the two kinds of configuration,
// [NodeConfig] and [ClaimConfig]; the status that the driver writes to claims, [DeviceStatus];
// and the names of attributes, capacities, labels, annotations and environment variables.
//
// A pod that runs without a claim of this driver is called an ordinary pod.
package v1alpha1

// DriverName is the name of the DRA driver, and of its default DeviceClass.
const DriverName = "dra.numa"

// APIVersion is the apiVersion of every kind in this package.
const APIVersion = DriverName + "/v1alpha1"

// Tier says what kind of resources a device hands out.
type Tier string

// The values of [Tier]. Apart from the devices of [TierReclaimed], no two devices share a CPU.
const (
	// TierDedicated is exclusive CPUs, memory and hugepages of one NUMA node.
	TierDedicated Tier = "dedicated"
	// TierL3 is exclusive CPUs that share one L3 cache.
	TierL3 Tier = "l3"
	// TierEfficiency is exclusive CPUs of a hybrid processor's slower cores.
	TierEfficiency Tier = "efficiency"
	// TierIsolated is exclusive CPUs that the kernel's isolcpus parameter lists.
	TierIsolated Tier = "isolated"
	// TierFarMemory is memory and hugepages of a NUMA node without CPUs.
	TierFarMemory Tier = "far-memory"
	// TierShared is fractions of the CPUs of a [CPUPool].
	TierShared Tier = "shared"
	// TierReclaimed is fractions of the idle time of the CPUs that no claim holds exclusively.
	TierReclaimed Tier = "reclaimed"
)

// The attributes of a device. A name without a domain belongs to the domain [DriverName].
const (
	// AttributeNUMANode is the standard attribute for the id of the NUMA node.
	AttributeNUMANode = "resource.kubernetes.io/numaNode"
	// AttributeDRANetNUMANode is the id of the NUMA node again, under the attribute name that the DRANET
	// network driver uses. A claim can then match this driver's devices with DRANET's NICs.
	AttributeDRANetNUMANode = "dra.net/numaNode"
	// AttributeHomeNode is the id of the nearest NUMA node that has both CPUs and memory. That is
	// usually the device's own NUMA node.
	AttributeHomeNode = "homeNode"
	// AttributeTier is the device's [Tier].
	AttributeTier = "tier"
	// AttributeSocket is the kernel's id of the processor package.
	AttributeSocket = "socket"
	// AttributeThreadsPerCore is the number of hardware threads in the device's largest core.
	AttributeThreadsPerCore = "threadsPerCore"
	// AttributeWholeCores says whether CPU requests round up to whole cores.
	AttributeWholeCores = "wholeCores"
	// AttributeL3Cache identifies the L3 cache of a [TierL3] device among the caches of its
	// machine.
	AttributeL3Cache = "l3Cache"
	// AttributePool is the name of the [CPUPool] of a [TierShared] device. It is empty on other
	// devices.
	AttributePool = "pool"
	// AttributeRole is the name of the [Role] of the device's NUMA node. It is empty if the NUMA
	// node has no role.
	AttributeRole = "role"
	// AttributeCPUList lists the device's CPUs. It is for display, and not for selectors: the driver leaves it out if its
	// value is too long, or if the device already has as many attributes as the API allows. A device with many NICs can
	// reach that limit.
	AttributeCPUList = "cpuList"
	// AttributeCPUMap describes the caches and cores of the device's NUMA node. It is for display only, and is left out in
	// the same cases as [AttributeCPUList].
	AttributeCPUMap = "cpuMap"
	// AttributeNICPrefix starts the name of an attribute for a NIC, as in "nic.dra.numa/eth0". The
	// attribute is true on the devices of the NUMA node that the NIC is attached to. Other devices do not
	// have the attribute.
	AttributeNICPrefix = "nic." + DriverName + "/"
	// AttributeResourcePrefix starts the name of an attribute for a device plugin's resource, as in
	// "resource.dra.numa/example_com_gpu". Only the devices of the NUMA nodes that have the resource have the attribute,
	// and its value is the number of those NUMA nodes. If the plugin reports no NUMA nodes on a machine that has several,
	// all devices have the attribute with the value 0.
	AttributeResourcePrefix = "resource." + DriverName + "/"
)

// The names of a device's capacities. A request must write them without a domain: "cpu", and not
// "dra.numa/cpu".
const (
	CapacityCPU    = "cpu"
	CapacityMemory = "memory"
	// CapacityHugepagesPrefix and a page size together name the capacity for hugepages of that size, as
	// in "hugepages2Mi".
	CapacityHugepagesPrefix = "hugepages"
)

// The environment variables of a container that holds a claim. Their values are lists of ids,
// such as "0-3,8".
const (
	// EnvCPUs lists the container's exclusive CPUs.
	EnvCPUs = "DRANUMA_CPUS"
	// EnvPoolCPUs lists the CPUs that the container's pools always have, that is, the floor of each
	// [CPUPool] that it uses. The container also runs on any CPUs that its pools borrow.
	EnvPoolCPUs = "DRANUMA_POOL_CPUS"
	// EnvMems lists the NUMA nodes that the container's memory comes from.
	EnvMems = "DRANUMA_MEMS"
	// EnvCPUSetPrefix and a claim's UID together name a variable that lists the CPUs of that
	// claim. It is for programs that were written for dra-driver-cpu.
	EnvCPUSetPrefix = "DRA_CPUSET_"
)
