package v1alpha1

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ClaimConfigKind is the kind of a [ClaimConfig].
const ClaimConfigKind = "ClaimConfig"

// DefaultHugepagesMountPrefix and a page size such as "2Mi" together make the path at which a
// container finds its hugetlbfs, unless [ClaimConfig.HugepagesMounts] names another path.
const DefaultHugepagesMountPrefix = "/run/dranuma/hugepages-"

// maxPathLength is the kernel's PATH_MAX, less the terminating zero byte.
const maxPathLength = 4095

// MaxCPUs is the maximum number of CPUs that a config may ask for. It is more than any machine has.
const MaxCPUs = 4096

// Threads says how a request's exclusive CPUs are chosen among the hardware threads of cores.
type Threads string

// The values of [Threads]. An empty value means ThreadsPack.
const (
	// ThreadsPack takes sibling threads together, and so uses the fewest cores.
	ThreadsPack Threads = "Pack"
	// ThreadsSpread takes one thread of each core, and takes sibling threads only when it runs
	// out of cores.
	ThreadsSpread Threads = "Spread"
)

// MemoryPolicy says how a container's memory is distributed over the container's NUMA nodes.
type MemoryPolicy string

// The values of [MemoryPolicy]. An empty value means MemoryPolicyLocal.
const (
	// MemoryPolicyLocal puts a page near the CPU that first touches it.
	MemoryPolicyLocal MemoryPolicy = "Local"
	// MemoryPolicyInterleave puts pages on each of the NUMA nodes in turn.
	MemoryPolicyInterleave MemoryPolicy = "Interleave"
)

// CPULimit says whether a container with exclusive CPUs keeps its CPU limit.
type CPULimit string

// The values of [CPULimit]. An empty value means CPULimitLift.
const (
	// CPULimitLift removes the container's CFS quota.
	CPULimitLift CPULimit = "Lift"
	// CPULimitKeep keeps the container's CFS quota if its CPU limit is lower than its number of exclusive CPUs. It is
	// meant for containers that share the CPUs of one request, so that one container cannot starve the others.
	CPULimitKeep CPULimit = "Keep"
)

// HugepagesSharing says which containers see the same files in a request's hugetlbfs.
type HugepagesSharing string

// The values of [HugepagesSharing]. An empty value means HugepagesSharingContainer.
const (
	// HugepagesSharingContainer gives each container a hugetlbfs of its own, which ends with the container.
	HugepagesSharingContainer HugepagesSharing = "Container"
	// HugepagesSharingPod gives the containers that name the request one hugetlbfs for each page size. Its files outlast
	// the restart of a container, and are freed with the pod.
	HugepagesSharingPod HugepagesSharing = "Pod"
)

// ContainerLimit is the maximum CPU time and memory that one container may use. A nil field leaves the container with
// the limit that the kubelet gave it.
type ContainerLimit struct {
	CPU    *resource.Quantity `json:"cpu,omitempty"`
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// ClaimConfig is this driver's opaque configuration in a DeviceClass or a claim. The scheduler
// does not read it, so it cannot affect which node or devices a claim gets. Every field is
// optional, and the zero value means the defaults.
type ClaimConfig struct {
	metav1.TypeMeta `json:",inline"`

	// Threads says whether exclusive CPUs are packed into few cores or spread over many. The default is
	// [ThreadsPack].
	Threads Threads `json:"threads,omitempty"`

	// MemoryPolicy says whether a page goes on the NUMA node of the CPU that touches it, or on each of
	// the container's NUMA nodes in turn. The default is [MemoryPolicyLocal].
	MemoryPolicy MemoryPolicy `json:"memoryPolicy,omitempty"`

	// HugepagesMounts maps a page size, such as "2Mi", to the path of its
	// hugetlbfs in the container, such as "/dev/hugepages".
	HugepagesMounts map[string]string `json:"hugepagesMounts,omitempty"`

	// HugepagesSharing says whether each container has its own hugetlbfs, or the pod's containers share
	// one. The default is [HugepagesSharingContainer].
	HugepagesSharing HugepagesSharing `json:"hugepagesSharing,omitempty"`

	// CPULimit says whether a container with exclusive CPUs keeps its CFS quota. The default,
	// [CPULimitLift], removes the quota.
	CPULimit CPULimit `json:"cpuLimit,omitempty"`

	// ContainerLimits sets the CPU and memory limits of containers that use the request, by container
	// name. It can lower a limit, and never raises one. It is mainly useful with
	// [NodeConfig.NodeAllocatableMapping], where the kubelet adds the whole claim to the limits of every
	// container that uses the claim.
	ContainerLimits map[string]ContainerLimit `json:"containerLimits,omitempty"`

	// Group is a DNS label that names the request's kind of work, so that other claims on the
	// node can list it in AwayFrom.
	Group string `json:"group,omitempty"`

	// AwayFrom lists the Group names of other claims to stay away from. The driver tries to keep the
	// request's exclusive CPUs and those of such claims on different L3 caches, whichever claim is
	// prepared first.
	AwayFrom []string `json:"awayFrom,omitempty"`

	// Tuning keeps interrupts, kernel work and sleep off the request's exclusive CPUs. Only a DeviceClass may set it.
	Tuning Tuning `json:"tuning,omitzero"`
}

// DefaultClaimConfig returns the configuration of a claim that was given none.
func DefaultClaimConfig() ClaimConfig {
	return ClaimConfig{
		APIVersion:       APIVersion,
		Kind:             ClaimConfigKind,
		Threads:          ThreadsPack,
		MemoryPolicy:     MemoryPolicyLocal,
		HugepagesSharing: HugepagesSharingContainer,
		CPULimit:         CPULimitLift,
	}
}

// HugepagesMount returns the path in the container of the hugetlbfs for a page size such as
// "2Mi". That is the configured path if there is one, and otherwise the default path.
func (c ClaimConfig) HugepagesMount(size string) string {
	if dir, ok := c.HugepagesMounts[size]; ok {
		return dir
	}
	return DefaultHugepagesMountPrefix + size
}

// Validate returns an error that names every invalid field and says how to correct it, or nil.
func (c ClaimConfig) Validate() error {
	errs := []error{
		validateChoice("threads", c.Threads, ThreadsPack, ThreadsSpread),
		validateChoice("memoryPolicy", c.MemoryPolicy, MemoryPolicyLocal, MemoryPolicyInterleave),
		validateChoice("hugepagesSharing", c.HugepagesSharing, HugepagesSharingContainer, HugepagesSharingPod),
		validateChoice("cpuLimit", c.CPULimit, CPULimitLift, CPULimitKeep),
	}
	for _, name := range slices.Sorted(maps.Keys(c.ContainerLimits)) {
		errs = append(errs, c.ContainerLimits[name].validate(fmt.Sprintf("containerLimits.%.63s", name)))
	}
	if c.Group != "" {
		errs = append(errs, validateGroup(c.Group, "group", nil))
	}
	errs = append(errs, validateList("awayFrom", c.AwayFrom, validateGroup), c.Tuning.validate())
	sizes := slices.Sorted(maps.Keys(c.HugepagesMounts))
	for i, size := range sizes {
		if _, err := pageSize("hugepagesMounts", size); err != nil {
			errs = append(errs, err)
		} else if err := c.validateMount(size, sizes[:i]); err != nil {
			errs = append(errs, fmt.Errorf("hugepagesMounts.%s: %w", size, err))
		}
	}
	return errors.Join(errs...)
}

func (l ContainerLimit) validate(field string) error {
	var errs []error
	if l.CPU != nil && (l.CPU.Sign() <= 0 || l.CPU.CmpInt64(MaxCPUs) > 0) {
		errs = append(errs, fmt.Errorf("%s.cpu: %s is not between 1m and %d; write an amount such as 500m",
			field, l.CPU, MaxCPUs))
	}
	if l.Memory != nil && (l.Memory.CmpInt64(1e6) < 0 || l.Memory.CmpInt64(maxBytes) > 0) {
		errs = append(errs, fmt.Errorf("%s.memory: %s is not between a megabyte and 1Pi; write an amount such as 512Mi",
			field, l.Memory))
	}
	return errors.Join(errs...)
}

// validateMount checks that the path in HugepagesMounts for one page size is well formed. It also checks that the path
// does not overlap the path for any page size in the list "others".
func (c ClaimConfig) validateMount(size string, others []string) error {
	dir := c.HugepagesMounts[size]
	switch {
	case len(dir) > maxPathLength || strings.ContainsFunc(dir, unicode.IsControl):
		return fmt.Errorf("%.80q is too long or has control characters; write a path such as /dev/hugepages", dir)
	case !path.IsAbs(dir) || path.Clean(dir) == "/":
		return fmt.Errorf("%.80q is not an absolute path below the root; write one such as /dev/hugepages", dir)
	case path.Clean(dir) != dir:
		return fmt.Errorf("%.80q is not a clean path; write %.80q", dir, path.Clean(dir))
	case strings.HasPrefix(dir, DefaultHugepagesMountPrefix) && dir != DefaultHugepagesMountPrefix+size:
		return fmt.Errorf("%.80q is among the default paths of other page sizes; write one such as /dev/hugepages", dir)
	}
	for _, other := range others {
		if taken := c.HugepagesMounts[other]; within(dir, taken) || within(taken, dir) {
			return fmt.Errorf("%.80q overlaps the path for %.40s pages; give each page size its own directory", dir, other)
		}
	}
	return nil
}

func within(dir, parent string) bool { return parent != "" && strings.HasPrefix(dir+"/", parent+"/") }
