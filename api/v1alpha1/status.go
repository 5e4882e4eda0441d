package v1alpha1

// DeviceStatus is what the driver writes to status.devices[].data of a
// ResourceClaim, once for each of its allocation results.
type DeviceStatus struct {
	// CPUs lists the exclusive CPUs, such as "2-3,18-19". It is empty if the
	// request holds none.
	CPUs string `json:"cpus"`
	// PoolCPUs lists the floor of the request's pool, as of prepare.
	PoolCPUs string `json:"poolCPUs,omitempty"`
	// Mems lists the NUMA nodes that memory and hugepages come from. It is
	// empty if the request holds neither.
	Mems string `json:"mems"`
	// Fence says what keeps other work off CPUs.
	Fence Fence `json:"fence"`
	// FenceReason says why a [FenceCPUSet] is not a partition.
	FenceReason string `json:"fenceReason,omitempty"`
	// Owner is the name of the pod that the claim serves, once a container has
	// started with it.
	Owner string `json:"owner,omitempty"`
	// Peers is absent unless the pod had peers on the node when CPUs were chosen.
	Peers *PeerStatus `json:"peers,omitempty"`
	// Warnings lists the ways in which the claim got less than it could have.
	Warnings []Warning `json:"warnings,omitempty"`
}

// PeerStatus says how near a request's CPUs came to those of the workloads in its
// pod's [AnnotationPeers], as of prepare.
type PeerStatus struct {
	// Claims counts the peers' claims with exclusive CPUs on the node.
	Claims int `json:"claims"`
	// SharingCache counts those that share an L3 cache with the request. CPUs of one
	// NUMA node that have no such cache count as sharing one.
	SharingCache int `json:"sharingCache"`
	// Met says that one at least does.
	Met bool `json:"met"`
}

// Fence is a means of keeping other work off exclusive CPUs.
type Fence string

const (
	// FenceNone is the fence of a request that holds no CPUs.
	FenceNone Fence = "None"
	// FenceCPUSet leaves the CPUs out of the cpuset of every other pod.
	// Processes outside pods can still run on them.
	FenceCPUSet Fence = "CPUSet"
	// FencePartition is a cpuset partition: the kernel keeps all other processes
	// off the CPUs, whether or not the driver is running.
	FencePartition Fence = "Partition"
	// FenceIsolatedPartition is a partition without load balancing, for the CPUs
	// of the isolated tier.
	FenceIsolatedPartition Fence = "IsolatedPartition"
)

// Types of the conditions in status.devices[].conditions.
const (
	// ConditionReady is true once the claim is prepared.
	ConditionReady = "Ready"
	// ConditionDegraded is true while [DeviceStatus.Warnings] holds anything but
	// what has been repaired, [ReasonDriftRepaired] and [ReasonRecovered], and what
	// costs the pod nothing, [ReasonClaimUnused] and [ReasonUnaccounted].
	ConditionDegraded = "Degraded"
)

// Warning is one shortcoming of a claim. It is also sent as an Event, and
// counted in a metric.
type Warning struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

// Reason is the kind of a [Warning], and the reason of its Event.
type Reason string

const (
	// ReasonInvalidConfig means that a ClaimConfig was replaced by the defaults,
	// or a NodeConfig by the last good one.
	ReasonInvalidConfig Reason = "InvalidConfig"
	// ReasonNothingRequested means that a request names no capacity.
	ReasonNothingRequested Reason = "NothingRequested"
	// ReasonPlacementNotIdeal means that an empty device would have given
	// better CPUs, or that a preference for their place was not met.
	ReasonPlacementNotIdeal Reason = "PlacementNotIdeal"
	// ReasonMemoryExceedsClaim means that the pod's limits let it use more
	// memory than it claimed.
	ReasonMemoryExceedsClaim Reason = "MemoryExceedsClaim"
	// ReasonClaimUnused means that no container of the pod names a request.
	ReasonClaimUnused Reason = "ClaimUnused"
	// ReasonUnaccounted means that the pod requests less than its claims hold, so
	// that the scheduler overcommits the node.
	ReasonUnaccounted Reason = "Unaccounted"
	// ReasonClaimMismatch means that the pod or a container asks for another number
	// of CPUs than it is pinned to, as after an in-place resize.
	ReasonClaimMismatch Reason = "ClaimMismatch"
	// ReasonSqueezed means that reclaimed CPU time is rationed, because other pods
	// want the CPUs.
	ReasonSqueezed Reason = "Squeezed"
	// ReasonEvicted means that a pod with only reclaimed CPUs is being evicted,
	// because the node has been short of memory for a while.
	ReasonEvicted Reason = "Evicted"
	// ReasonDriftRepaired means that something overwrote a cgroup value, and
	// the driver put it back.
	ReasonDriftRepaired Reason = "DriftRepaired"
	// ReasonEnforcementFailed means that the driver cannot write a cgroup value.
	ReasonEnforcementFailed Reason = "EnforcementFailed"
	// ReasonCPUOffline means that a CPU that the claim holds is offline.
	ReasonCPUOffline Reason = "CPUOffline"
	// ReasonMemoryPolicyNotApplied means that a container started while the NRI
	// plugin was away, and so without the memory policy that it asked for.
	ReasonMemoryPolicyNotApplied Reason = "MemoryPolicyNotApplied"
	// ReasonRecovered means that a record on the node was damaged or missing. It
	// is reported on the Node too.
	ReasonRecovered Reason = "Recovered"
	// ReasonWeakFence means that a container runs without a partition. It is an
	// Event only: the status has [DeviceStatus.FenceReason].
	ReasonWeakFence Reason = "WeakFence"
	// ReasonAllocationChanged means that the claim was allocated other devices
	// while a container ran with it. It is an Event only: the status has no
	// entry for what the container holds.
	ReasonAllocationChanged Reason = "AllocationChanged"
	// ReasonClaimInUse means that a container was refused because another pod
	// owns the claim. It is an Event only: the owner has lost nothing.
	ReasonClaimInUse Reason = "ClaimInUse"
)

// Reasons of Events on a Node, beside [ReasonInvalidConfig].
const (
	// ReasonChangePending means that part of a change waits for claims to end.
	ReasonChangePending Reason = "ChangePending"
	// ReasonOfferAdjusted means that the driver had to guess at the machine, or
	// offers less than the config allows.
	ReasonOfferAdjusted Reason = "OfferAdjusted"
	// ReasonHugepagesNotProvisioned means that a pool is not of its configured size.
	ReasonHugepagesNotProvisioned Reason = "HugepagesNotProvisioned"
	// ReasonSamplingFailed means that load cannot be measured, so that pools stay at
	// their floors and nothing is reclaimed.
	ReasonSamplingFailed Reason = "SamplingFailed"
	// ReasonMemoryProtected means that ordinary pods are kept off a NUMA node's
	// memory, or should be and have nowhere else to go.
	ReasonMemoryProtected Reason = "MemoryProtected"
	// ReasonPublishFailed means that the slices may be out of date.
	ReasonPublishFailed Reason = "PublishFailed"
)
