package roster

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// PodEntry is what the roster stores about a pod once one of its containers has started with grants.
type PodEntry struct {
	cgroup.Pod
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Grants holds the grants of all the pod's holders, including holders that have ended. That keeps the
	// pod's cgroup values the same between the end of an init container and the start of the next container.
	Grants grant.Set `json:"grants"`
	// SpecHugepages holds the hugetlb limits that the kubelet gave the pod, saved before the driver first raised them to
	// cover the pod's claimed hugepages.
	SpecHugepages hugepage.Amounts `json:"specHugepages,omitempty"`
	// SpecQuota is the CFS quota that the kubelet last gave the pod, in milli-CPUs, or 0 for none. It
	// is saved because the driver removes the quota of a pod with exclusive CPUs.
	SpecQuota int64 `json:"specQuota,omitempty"`
	// SpecWeight is the cpu.weight that the kubelet gave the pod, saved before the driver first replaced
	// it. It is 0 for a pod without fractions, because the driver leaves that pod's weight alone.
	SpecWeight int64 `json:"specWeight,omitempty"`
	// Holders are in the order in which they started. Some may have ended.
	Holders []Holder `json:"holders"`
}

// Holder returns the pod's holder whose cgroup has the given name, or nil.
func (e *PodEntry) Holder(cgroupName string) *Holder {
	if i := slices.IndexFunc(e.Holders, func(h Holder) bool { return h.Cgroup == cgroupName }); i >= 0 {
		return &e.Holders[i]
	}
	return nil
}

// Lists reports whether the entry has a holder with the runtime's given container id. The entry may be nil.
func (e *PodEntry) Lists(containerID string) bool {
	hasID := func(h Holder) bool { return strings.Contains(h.Cgroup, containerID) }
	return e != nil && slices.ContainsFunc(e.Holders, hasID)
}

// Holder is a container that started with grants.
type Holder struct {
	Name string `json:"name"`
	// Cgroup is the container's directory in the pod's cgroup.
	Cgroup string    `json:"cgroup"`
	Grants grant.Set `json:"grants"`
	// SpecQuota is the CFS quota that the kubelet gave the container, in milli-CPUs, or 0
	// for none. It is kept only for a container on reclaimed time, whose quota the driver
	// may replace with a ration.
	SpecQuota int64 `json:"specQuota,omitempty"`
	// Unadjusted says that the container was created while the NRI plugin was not connected, so the
	// plugin did not put the driver's cgroup values into the container's OCI spec.
	Unadjusted bool `json:"unadjusted,omitempty"`
	// NoMemoryPolicy says that the container's grants ask for interleaved memory, and its OCI spec has no memory policy.
	NoMemoryPolicy bool `json:"noMemoryPolicy,omitempty"`
	// NoRealtime says that the container's grants have a real-time priority, and its process did not get that limit.
	NoRealtime bool `json:"noRealtime,omitempty"`
	// Unhooked says that the runtime started the container without running the hook, and the daemon pinned it later.
	Unhooked bool `json:"unhooked,omitempty"`
}

// AdjustedAnnotation is the annotation that the NRI plugin adds to a container's OCI spec together
// with the driver's cgroup values. If it is missing, the hook sets [Holder.Unadjusted].
const AdjustedAnnotation = "dra.numa/adjusted"

// Pod returns a pod's entry, or nil for an ordinary pod.
func (r Roster) Pod(podUID string) (*PodEntry, error) {
	entry, err := load[*PodEntry](r.podFile(podUID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entry, err
}

// SetPod stores a pod's entry. The caller holds the lock.
func (r Roster) SetPod(entry *PodEntry) error { return store(r.podFile(entry.UID), entry) }

// RemovePod removes a pod's entry, if it has one, and so makes the pod an ordinary pod. The caller holds the lock.
func (r Roster) RemovePod(podUID string) error { return safefile.Remove(r.podFile(podUID)) }

// PodUIDs returns the UIDs of the pods that have an entry.
func (r Roster) PodUIDs() ([]string, error) { return uidsIn(r.podsDir()) }

// Pods returns the entries of all pods. If some entries cannot be read, it returns the
// others together with an error.
func (r Roster) Pods() ([]*PodEntry, error) {
	uids, errs := r.PodUIDs()
	var entries []*PodEntry
	for _, uid := range uids {
		if entry, err := r.Pod(uid); err != nil {
			errs = errors.Join(errs, err)
		} else if entry != nil {
			entries = append(entries, entry)
		}
	}
	return entries, errs
}

func (r Roster) podsDir() string { return filepath.Join(r.dir, "pods") }

func (r Roster) podFile(uid string) string { return fileOf(r.podsDir(), uid) }
