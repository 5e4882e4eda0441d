package v1alpha1

// DeviceStatus is what the driver writes to status.devices[].data of a
// ResourceClaim, once for each of its allocation results.
type DeviceStatus struct {
	// CPUs lists the exclusive CPUs, such as "2-3,18-19". It is empty if the
	// request holds none.
	CPUs string `json:"cpus"`
	// PoolCPUs lists the floor that the request's [CPUPool] had when the claim was prepared. The
	// floor is the CPUs that the pool has without borrowing.
	PoolCPUs string `json:"poolCPUs,omitempty"`
	// Mems lists the NUMA nodes that the request's memory and hugepages come from. It is empty if
	// the request holds neither.
	Mems string `json:"mems"`
	// EffectiveCPUs lists the CPUs that the kernel reports for the running containers that name the request. It is set
	// only if the request has exclusive CPUs, and includes those of any other request that the containers name.
	EffectiveCPUs string `json:"effectiveCPUs,omitempty"`
	// EffectiveMems lists the NUMA nodes whose memory the kernel lets those containers use. It is set only if the
	// request has memory or hugepages.
	EffectiveMems string `json:"effectiveMems,omitempty"`
	// Fence says what keeps other work off the exclusive CPUs.
	Fence Fence `json:"fence"`
	// FenceReason says why Fence is [FenceCPUSet] and not a partition.
	FenceReason string `json:"fenceReason,omitempty"`
	// Owner is the name of the pod that the claim serves. It is set once a container has started
	// with the claim.
	Owner string `json:"owner,omitempty"`
	// Peers says how near the request's CPUs are to those of the pod's peers. It is set only if the pod
	// had peers on the node when its CPUs were chosen.
	Peers *PeerStatus `json:"peers,omitempty"`
	// Warnings lists the problems that the driver has found with the claim or its pod.
	Warnings []Warning `json:"warnings,omitempty"`
}

// PeerStatus says how near a request's CPUs were to the CPUs of the pod's peers when the claim
// was prepared. The peers are the pods of the workloads in [AnnotationPeers].
type PeerStatus struct {
	// Claims is the number of claims that belong to the pod's peers and hold exclusive CPUs on the node.
	Claims int `json:"claims"`
	// SharingCache is the number of the peers' claims whose CPUs share an L3 cache with the request's CPUs. On a NUMA
	// node, all CPUs that have no L3 cache are treated as if they shared one cache.
	SharingCache int `json:"sharingCache"`
	// Met is true if the preference for CPUs near a peer was met, that is, if SharingCache is above 0.
	Met bool `json:"met"`
}

// Fence is a means of keeping other work off exclusive CPUs.
type Fence string

const (
	// FenceNone means that the request has no exclusive CPUs to protect.
	FenceNone Fence = "None"
	// FenceCPUSet leaves the CPUs out of the cpuset of every other pod.
	// Processes outside pods can still run on them.
	FenceCPUSet Fence = "CPUSet"
	// FencePartition is a cpuset partition: the kernel keeps all other processes
	// off the CPUs, whether or not the driver is running.
	FencePartition Fence = "Partition"
	// FenceIsolatedPartition is a partition without load balancing, for the CPUs
	// of the isolated tier and for [LoadBalancingDisabled].
	FenceIsolatedPartition Fence = "IsolatedPartition"
)

// Types of the conditions in status.devices[].conditions.
const (
	// ConditionReady is true once the claim is prepared.
	ConditionReady = "Ready"
	// ConditionDegraded is true while [DeviceStatus.Warnings] has a warning that affects the pod. Five kinds of warning do
	// not count. [ReasonDriftRepaired] and [ReasonRecovered] report faults that are already repaired. [ReasonClaimUnused]
	// and [ReasonUnaccounted] do the pod no harm. [ReasonInterruptsNotMoved] applies on nearly every machine.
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
	// ReasonInvalidConfig means that the driver uses the defaults in place of an invalid
	// ClaimConfig, or the last valid NodeConfig in place of an invalid one.
	ReasonInvalidConfig Reason = "InvalidConfig"
	// ReasonNothingRequested means that a request asks for no amount of CPU, memory or hugepages.
	ReasonNothingRequested Reason = "NothingRequested"
	// ReasonPlacementNotIdeal means that other claims forced a worse choice of CPUs, such as one that
	// spans more cores or L3 caches, or that a preference such as [ClaimConfig.AwayFrom] was not met.
	ReasonPlacementNotIdeal Reason = "PlacementNotIdeal"
	// ReasonMemoryExceedsClaim means that the pod's limits let it use more
	// memory than it claimed.
	ReasonMemoryExceedsClaim Reason = "MemoryExceedsClaim"
	// ReasonHugepagesAtRisk means that others use some of the hugepages that the claim holds, or can take them, and that
	// the driver cannot prevent it.
	ReasonHugepagesAtRisk Reason = "HugepagesAtRisk"
	// ReasonMemoryAtRisk is the same for memory. It is reported only with [NodeConfig.ProtectMemory].
	ReasonMemoryAtRisk Reason = "MemoryAtRisk"
	// ReasonClaimUnused means that the claim has a request that no container of the pod uses.
	ReasonClaimUnused Reason = "ClaimUnused"
	// ReasonUnaccounted means that the pod's resource requests are lower than what its claims
	// hold, so the scheduler may overcommit the node. With [UnaccountedClaimsRefuse], the pod does not start.
	ReasonUnaccounted Reason = "Unaccounted"
	// ReasonClaimMismatch means that the pod or a container requests a different number of CPUs
	// than it is pinned to, for example after an in-place resize.
	ReasonClaimMismatch Reason = "ClaimMismatch"
	// ReasonVolumeHidden means that the claim's hugetlbfs covers one of a container's own volumes.
	ReasonVolumeHidden Reason = "VolumeHidden"
	// ReasonDeviceNotAligned means that the pod has a device of another DRA driver or of a device plugin, such as a GPU,
	// on a NUMA node on which the claim holds nothing.
	ReasonDeviceNotAligned Reason = "DeviceNotAligned"
	// ReasonSqueezed means that the claim gets less reclaimed CPU time than it asked for, because
	// other pods need the CPUs.
	ReasonSqueezed Reason = "Squeezed"
	// ReasonEvicted means that the driver is evicting a pod that runs only on reclaimed time, because the node has been
	// short of memory for a while.
	ReasonEvicted Reason = "Evicted"
	// ReasonDriftRepaired means that something overwrote a cgroup value or a tuned setting, and
	// the driver put it back.
	ReasonDriftRepaired Reason = "DriftRepaired"
	// ReasonEnforcementFailed means that the driver cannot write a cgroup value.
	ReasonEnforcementFailed Reason = "EnforcementFailed"
	// ReasonNotPinned means that the kernel gives a running container other CPUs or NUMA nodes than the claim holds.
	ReasonNotPinned Reason = "NotPinned"
	// ReasonStartRefused means that the driver keeps a container from starting, because it would not be pinned,
	// or would not have the right hugetlbfs.
	ReasonStartRefused Reason = "StartRefused"
	// ReasonHookNotRun means that the runtime started a container without the driver's hook. The container ran
	// unpinned until the daemon pinned it.
	ReasonHookNotRun Reason = "HookNotRun"
	// ReasonCPUOffline means that a CPU that the claim holds is offline.
	ReasonCPUOffline Reason = "CPUOffline"
	// ReasonMemoryPolicyNotApplied means that a container runs without the memory policy that it asked for. Either
	// the driver's NRI plugin was not connected when the container started, or the runtime cannot set such a policy.
	ReasonMemoryPolicyNotApplied Reason = "MemoryPolicyNotApplied"
	// ReasonTuningNotApplied means that a [Tuning], or one of its fields, is not in force.
	ReasonTuningNotApplied Reason = "TuningNotApplied"
	// ReasonInterruptsNotMoved names the interrupts that stay on a claim's CPUs in spite of [InterruptsMove], because the
	// kernel manages their affinity itself.
	ReasonInterruptsNotMoved Reason = "InterruptsNotMoved"
	// ReasonRecovered means that the driver found a claim's record in the node's ledger damaged or
	// missing. This reason is also reported on the Node.
	ReasonRecovered Reason = "Recovered"
	// ReasonWeakFence means that a container's exclusive CPUs are not a cpuset partition. It
	// appears only in Events; the claim's status has [DeviceStatus.FenceReason] instead.
	ReasonWeakFence Reason = "WeakFence"
	// ReasonAllocationChanged means that the claim was allocated different devices while it was
	// prepared, and cannot move to them yet, as when a container still runs with the old devices.
	// It appears only in Events, because the claim's status has no entry for the old devices.
	ReasonAllocationChanged Reason = "AllocationChanged"
	// ReasonClaimInUse means that a container was refused because another pod owns the claim. It
	// appears only in Events, because the pod that owns the claim is not affected.
	ReasonClaimInUse Reason = "ClaimInUse"
)

// The reasons of Events on a Node. [ReasonInvalidConfig] and [ReasonRecovered] can appear there too.
const (
	// ReasonChangePending means that part of a change to the node's devices cannot take effect until the claims that use
	// the affected CPUs or memory have ended.
	ReasonChangePending Reason = "ChangePending"
	// ReasonOfferAdjusted means that the driver had to guess a fact about the machine's hardware,
	// or offers less than the NodeConfig allows.
	ReasonOfferAdjusted Reason = "OfferAdjusted"
	// ReasonHugepagesNotProvisioned means that a [HugepagePool] does not have its configured
	// number of pages.
	ReasonHugepagesNotProvisioned Reason = "HugepagesNotProvisioned"
	// ReasonSamplingFailed means that the driver cannot measure how busy the node is. CPU pools then
	// borrow no CPUs, and no CPU time is reclaimed.
	ReasonSamplingFailed Reason = "SamplingFailed"
	// ReasonMemoryProtected means that [NodeConfig.ProtectMemory] is keeping ordinary pods off a
	// NUMA node's memory, or would do so if another NUMA node had room for them.
	ReasonMemoryProtected Reason = "MemoryProtected"
	// ReasonSystemdRefused means that the host does not let the daemon set the properties of systemd's units. A
	// daemon-reload then undoes some cgroup values until the daemon repairs them.
	ReasonSystemdRefused Reason = "SystemdRefused"
	// ReasonPodWatchFailed means that the daemon may not watch the node's pods, and so cannot notice a container that
	// starts without the driver's hook.
	ReasonPodWatchFailed Reason = "PodWatchFailed"
	// ReasonHookUnchecked means that the daemon cannot tell whether the host is able to run the driver's hook.
	ReasonHookUnchecked Reason = "HookUnchecked"
	// ReasonTuningNotRestored means that the driver cannot give a setting back the value that it had before a [Tuning].
	ReasonTuningNotRestored Reason = "TuningNotRestored"
	// ReasonPublishFailed means that the driver could not publish the node's ResourceSlices,
	// which may therefore be out of date.
	ReasonPublishFailed Reason = "PublishFailed"
)
