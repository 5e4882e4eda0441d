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

// DefaultHugepagesMountPrefix followed by a page size is where a container
// finds its hugetlbfs unless [ClaimConfig] names another place.
const DefaultHugepagesMountPrefix = "/run/dranuma/hugepages-"

// maxPathLength is the kernel's PATH_MAX, less the terminator.
const maxPathLength = 4095

// maxCPUs is more CPUs than any machine has.
const maxCPUs = 4096

// Threads says how a request's CPUs are laid over cores.
type Threads string

// The values of [Threads]. The empty one means ThreadsPack.
const (
	// ThreadsPack takes the fewest cores.
	ThreadsPack Threads = "Pack"
	// ThreadsSpread takes one thread of each core, as far as there are cores.
	ThreadsSpread Threads = "Spread"
)

// MemoryPolicy says how memory is laid over a container's NUMA nodes.
type MemoryPolicy string

// The values of [MemoryPolicy]. The empty one means MemoryPolicyLocal.
const (
	// MemoryPolicyLocal puts a page near the CPU that first touches it.
	MemoryPolicyLocal MemoryPolicy = "Local"
	// MemoryPolicyInterleave puts pages on each of the NUMA nodes in turn.
	MemoryPolicyInterleave MemoryPolicy = "Interleave"
)

// CPULimit says what becomes of the CPU limit of a container with exclusive CPUs.
type CPULimit string

// The values of [CPULimit]. The empty one means CPULimitLift.
const (
	// CPULimitLift removes the container's CFS quota.
	CPULimitLift CPULimit = "Lift"
	// CPULimitKeep leaves it, for containers that share the CPUs.
	CPULimitKeep CPULimit = "Keep"
)

// ContainerLimit is the most that one container may use.
type ContainerLimit struct {
	CPU    *resource.Quantity `json:"cpu,omitempty"`
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// ClaimConfig is the opaque configuration of a DeviceClass or a claim. It holds
// preferences only, since the scheduler does not see it. Every field is
// optional, and the zero value means the defaults.
type ClaimConfig struct {
	metav1.TypeMeta `json:",inline"`

	// Threads defaults to [ThreadsPack].
	Threads Threads `json:"threads,omitempty"`

	// MemoryPolicy defaults to [MemoryPolicyLocal].
	MemoryPolicy MemoryPolicy `json:"memoryPolicy,omitempty"`

	// HugepagesMounts maps a page size, such as "2Mi", to the path of its
	// hugetlbfs in the container, such as "/dev/hugepages".
	HugepagesMounts map[string]string `json:"hugepagesMounts,omitempty"`

	// CPULimit defaults to [CPULimitLift].
	CPULimit CPULimit `json:"cpuLimit,omitempty"`

	// ContainerLimits caps the containers that name the request, by their name.
	// It only ever lowers a limit. It is chiefly for nodeAllocatableMapping,
	// where the kubelet adds the whole claim to each such container's limits.
	ContainerLimits map[string]ContainerLimit `json:"containerLimits,omitempty"`

	// Group names the kind of work, for the AwayFrom of other claims on the node.
	Group string `json:"group,omitempty"`

	// AwayFrom lists groups with whose exclusive CPUs the request would rather not
	// share an L3 cache, whichever of the two comes first.
	AwayFrom []string `json:"awayFrom,omitempty"`
}

// DefaultClaimConfig returns the configuration of a claim that was given none.
func DefaultClaimConfig() ClaimConfig {
	return ClaimConfig{
		TypeMeta:     metav1.TypeMeta{APIVersion: APIVersion, Kind: ClaimConfigKind},
		Threads:      ThreadsPack,
		MemoryPolicy: MemoryPolicyLocal,
		CPULimit:     CPULimitLift,
	}
}

// HugepagesMount returns the container path for a page size such as "2Mi": the
// configured one, else the default.
func (c ClaimConfig) HugepagesMount(size string) string {
	if dir, ok := c.HugepagesMounts[size]; ok {
		return dir
	}
	return DefaultHugepagesMountPrefix + size
}

// Validate reports every field that is wrong.
func (c ClaimConfig) Validate() error {
	var errs []error
	if !slices.Contains([]Threads{"", ThreadsPack, ThreadsSpread}, c.Threads) {
		errs = append(errs, fmt.Errorf("threads: found %.40q; write %s or %s", c.Threads, ThreadsPack, ThreadsSpread))
	}
	if !slices.Contains([]MemoryPolicy{"", MemoryPolicyLocal, MemoryPolicyInterleave}, c.MemoryPolicy) {
		errs = append(errs, fmt.Errorf("memoryPolicy: found %.40q; write %s or %s", c.MemoryPolicy, MemoryPolicyLocal, MemoryPolicyInterleave))
	}
	if !slices.Contains([]CPULimit{"", CPULimitLift, CPULimitKeep}, c.CPULimit) {
		errs = append(errs, fmt.Errorf("cpuLimit: found %.40q; write %s or %s", c.CPULimit, CPULimitLift, CPULimitKeep))
	}
	for _, name := range slices.Sorted(maps.Keys(c.ContainerLimits)) {
		errs = append(errs, c.ContainerLimits[name].validate(fmt.Sprintf("containerLimits.%.63s", name)))
	}
	if c.Group != "" {
		errs = append(errs, validateGroup(c.Group, "group", nil))
	}
	errs = append(errs, validateList("awayFrom", c.AwayFrom, validateGroup))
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
	if l.CPU != nil && (l.CPU.Sign() <= 0 || l.CPU.CmpInt64(maxCPUs) > 0) {
		errs = append(errs, fmt.Errorf("%s.cpu: %s is not between 1m and %d; write an amount such as 500m", field, l.CPU, maxCPUs))
	}
	if l.Memory != nil && (l.Memory.CmpInt64(1e6) < 0 || l.Memory.CmpInt64(maxBytes) > 0) {
		errs = append(errs, fmt.Errorf("%s.memory: %s is not between a megabyte and 1Pi; write an amount such as 512Mi", field, l.Memory))
	}
	return errors.Join(errs...)
}

// validateMount checks the path of one page size, alone and against others.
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
