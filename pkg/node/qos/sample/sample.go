// Package sample reads the kernel's counters, and turns two readings into a
// [policy.Sample]. It reads only what the node's features need.
package sample

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/policy"
	"github.com/dranuma/dranuma/pkg/roster"
)

// Scene says who runs where.
type Scene struct {
	Stock   *assign.Stock
	Node    enforce.Node
	Claims  []*ledger.Claim
	Tenants []*roster.Tenant
}

// Reading is the counters at one moment.
type Reading struct {
	scene Scene
	at    time.Time
	cpus  map[int]ticks
	// containers and memoryStalls go by the path of a cgroup.
	containers   map[string]container
	memoryStalls map[string]time.Duration
	available    float64
	memory       map[int]policy.Memory
}

// container is a running container's counters.
type container struct {
	// holds is zero for one that runs on the unclaimed CPUs without a claim.
	holds        grant.Resources
	holder       bool
	usage, stall time.Duration
	own, pod     throttling
}

// throttling counts the periods of a CFS quota, and those in which it ran out.
type throttling struct{ periods, throttled int64 }

// reader reads one scene.
type reader struct {
	Scene
	hostRoot string
	cgroups  cgroup.Tree
}

// Read reads the counters of the machine whose sys and proc are in hostRoot. A
// cgroup that has just ended is left out.
func Read(hostRoot string, scene Scene, now time.Time) (*Reading, error) {
	r := reader{Scene: scene, hostRoot: hostRoot, cgroups: cgroup.At(hostRoot)}
	reading := &Reading{scene: scene, at: now, containers: map[string]container{}, memoryStalls: map[string]time.Duration{}, available: 1}
	reclaiming := slices.ContainsFunc(scene.Tenants, func(t *roster.Tenant) bool { return t.Grants.Total().Reclaimed() > 0 })

	var pods []cgroup.Pod
	var err error
	if reclaiming || scene.Stock.Offer.ProtectMemory {
		if pods, err = r.cgroups.Pods(); err != nil {
			return nil, err
		}
	}
	if reclaiming || scene.Stock.Offer.Reclaimed || len(scene.Node.Pools) > 0 {
		if err := r.readCPUs(reading); err != nil {
			return nil, err
		}
	}
	if scene.Stock.Offer.Reclaimed {
		if err := r.checkIdle(); err != nil {
			return nil, err
		}
	}
	if reclaiming {
		if err := r.readOthers(reading, pods); err != nil {
			return nil, err
		}
	}
	if scene.Stock.Offer.ProtectMemory {
		if reading.memory, err = r.readMemory(pods); err != nil {
			return nil, err
		}
	}
	return reading, nil
}

// readCPUs reads the CPUs, and the containers that hold any.
func (r reader) readCPUs(into *Reading) (err error) {
	if _, err := readStall(r.file("/", "cpu.pressure")); err != nil {
		return fmt.Errorf("the kernel reports no pressure; boot it with psi=1: %w", err)
	}
	if into.cpus, err = readTicks(filepath.Join(r.hostRoot, "proc/stat")); err != nil {
		return err
	}
	for _, tenant := range r.Tenants {
		if len(tenant.Grants.Total().Fractions) == 0 {
			continue
		}
		for _, holder := range tenant.Holders {
			if holds := holder.Grants.Total(); len(holds.Fractions) > 0 {
				if err := r.readContainer(into, tenant.Pod, holder.Cgroup, container{holds: holds, holder: true}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkIdle fails on a kernel that could not start a reclaimed container.
func (r reader) checkIdle() error {
	paths, err := r.cgroups.AbovePods()
	for _, path := range paths {
		_, weightErr := os.Stat(r.file(path, cgroup.FileWeight))
		if _, err := os.Stat(r.file(path, cgroup.FileIdle)); weightErr == nil && err != nil {
			return fmt.Errorf("reclaimed time needs Linux 5.15 or later: %w", err)
		}
	}
	return err
}

// readOthers reads the pods that reclaimed ones must make way for.
func (r reader) readOthers(into *Reading, pods []cgroup.Pod) error {
	tenants := map[string]*roster.Tenant{}
	for _, tenant := range r.Tenants {
		tenants[tenant.UID] = tenant
	}
	for _, pod := range pods {
		tenant := tenants[pod.UID]
		if idle, _ := os.ReadFile(r.file(pod.Path, cgroup.FileIdle)); tenant != nil && bytes.HasPrefix(idle, []byte("1")) {
			continue
		}
		if stall, err := readStall(r.file(pod.Path, "memory.pressure")); err == nil {
			into.memoryStalls[pod.Path] = stall
		} else if !r.cgroups.Vacant(pod.Path, err) {
			return err
		}
		if slices.Contains(r.Node.Agents, pod.UID) {
			continue
		}
		names, err := r.cgroups.Children(pod.Path)
		if err != nil && !cgroup.IsGone(err) {
			return err
		}
		for _, name := range names {
			if !holdsCPUs(tenant, name) {
				if err := r.readContainer(into, pod, name, container{}); err != nil {
					return err
				}
			}
		}
	}
	if !slices.ContainsFunc(slices.Collect(maps.Values(into.memoryStalls)), func(d time.Duration) bool { return d > 0 }) {
		return nil
	}
	info, err := readTable(filepath.Join(r.hostRoot, "proc/meminfo"), "MemTotal", "MemAvailable")
	into.available = float64(info["MemAvailable"]) / float64(max(1, info["MemTotal"]-info["Hugetlb"]))
	return err
}

func holdsCPUs(tenant *roster.Tenant, name string) bool {
	return tenant != nil && slices.ContainsFunc(tenant.Holders, func(h roster.Holder) bool {
		holds := h.Grants.Total()
		return h.Cgroup == name && (!holds.CPUs.IsZero() || len(holds.Fractions) > 0)
	})
}

func (r reader) readContainer(into *Reading, pod cgroup.Pod, name string, c container) error {
	path := pod.Container(name)
	var err error
	if c.usage, c.own, err = r.readCPUStat(path); err == nil {
		c.stall, err = readStall(r.file(path, "cpu.pressure"))
	}
	if err == nil {
		_, c.pod, err = r.readCPUStat(pod.Path)
	}
	if err == nil {
		into.containers[path] = c
	} else if !r.cgroups.Vacant(path, err) {
		return err
	}
	return nil
}

func (r reader) readCPUStat(path string) (time.Duration, throttling, error) {
	stat, err := readTable(r.file(path, "cpu.stat"), "usage_usec")
	return time.Duration(stat["usage_usec"]) * time.Microsecond, throttling{stat["nr_periods"], stat["nr_throttled"]}, err
}

func (r reader) file(path, name string) string { return filepath.Join(r.cgroups.Dir(path), name) }

// unheld returns the CPUs on which reclaimed containers may run.
func (s Scene) unheld() mask.Set {
	cpus := s.Node.Unclaimed
	for name := range s.Node.Pools {
		cpus = cpus.Union(s.Node.Pools[name].CPUs)
	}
	return cpus
}
