// Package sample measures the load on a node for the QoS policy. [Read] reads the kernel's cumulative counters from
// procfs, sysfs and the cgroups, and [Reading.Since] turns the difference between two readings into a [policy.Sample].
// Only the counters that the node's features need are read.
package sample

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/kernelfile"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

// Layout says which claims and pods a node has, and which CPUs and memory each may use. It tells [Read] which cgroups
// to read, and how to attribute their load.
type Layout struct {
	// Placer has the machine and its offer.
	Placer *placement.Placer
	// Node is the current node state, which has the unclaimed CPUs and the CPUs of each pool.
	Node desired.NodeState
	// Entries are the pods that have started a container with a claim, from the roster.
	Entries []*roster.PodEntry
}

// Reading holds the kernel's CPU and memory counters at one moment, and the claims and pods that the node had then.
type Reading struct {
	Layout
	at time.Time
	// cpus has the idle and total time of each CPU, from /proc/stat. It is nil if the node has
	// neither pools nor reclaimed time.
	cpus       map[int]ticks
	containers map[string]container // by cgroup path
	// memoryStalls has the total time that each pod has been stalled for memory, by cgroup path. Reclaimed pods are
	// left out.
	memoryStalls map[string]time.Duration
	// available is the fraction of the machine's memory that is available. It is not a cumulative counter, so it is copied
	// into the [policy.Sample] as it is.
	available float64
}

// container holds the CPU counters of one running container.
type container struct {
	// holds is the total of the container's grants. It is zero for a container that runs on the unclaimed CPUs.
	holds grant.Resources
	// usage is the CPU time that the container has used.
	usage time.Duration
	// stall is the time that the container has waited for a CPU.
	stall time.Duration
	// own says how often the container's own CFS quota has run out.
	own throttling
	// pod says how often the CFS quota of the container's pod has run out.
	pod throttling
}

// throttling counts the periods of a CFS quota that have passed, and the periods in which the quota ran out.
type throttling struct{ periods, throttled int64 }

// reader fills in a Reading from the files below hostRoot.
type reader struct {
	*Reading
	hostRoot string
	cgroups  cgroup.Tree
}

// Read reads the kernel's CPU and memory counters, from the sys and proc directories in hostRoot. A pod or container
// that ends meanwhile is left out. If any other file cannot be read, Read returns nil and an error.
func Read(hostRoot string, layout Layout, now time.Time) (*Reading, error) {
	r := reader{hostRoot: hostRoot, cgroups: cgroup.At(hostRoot), Reading: &Reading{
		Layout: layout, at: now, containers: map[string]container{}, memoryStalls: map[string]time.Duration{}, available: 1,
	}}
	offer := layout.Placer.Offer
	reclaiming := slices.ContainsFunc(r.Entries, func(e *roster.PodEntry) bool { return e.Grants.Total().Reclaimed() > 0 })

	var pods []cgroup.Pod
	var err error
	if reclaiming {
		pods, err = r.cgroups.Pods()
	}
	sharesCPUs := reclaiming || offer.Reclaimed || len(r.Node.Pools) > 0
	if err == nil && sharesCPUs {
		err = r.readCPUs()
	}
	if err == nil && offer.Reclaimed {
		err = r.checkCPUIdle()
	}
	if err == nil && reclaiming {
		err = r.readOthers(pods)
	}
	if err != nil {
		return nil, err
	}
	return r.Reading, nil
}

// readCPUs reads the idle and total time of every CPU, and the CPU counters of pool members and reclaimed containers.
func (r reader) readCPUs() (err error) {
	if _, err := readStall(r.file("/", "cpu.pressure")); err != nil {
		return fmt.Errorf("the kernel reports no pressure; boot it with psi=1: %w", err)
	}
	if r.cpus, err = readTicks(filepath.Join(r.hostRoot, "proc/stat")); err != nil {
		return err
	}
	for _, entry := range r.Entries {
		for _, holder := range entry.Holders {
			if holds := holder.Grants.Total(); len(holds.Fractions) > 0 {
				if err := r.readContainer(entry.Pod, holder.Cgroup, holds); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkCPUIdle fails if the kernel has no cpu.idle, without which a reclaimed container cannot start. It judges only
// cgroups that have cpu.weight, because a cgroup without the cpu controller has neither file.
func (r reader) checkCPUIdle() error {
	paths, err := r.cgroups.AbovePods()
	for _, path := range paths {
		_, weightErr := os.Stat(r.file(path, cgroup.FileWeight))
		if _, err := os.Stat(r.file(path, cgroup.FileIdle)); weightErr == nil && err != nil {
			return fmt.Errorf("reclaimed time needs Linux 5.15 or later: %w", err)
		}
	}
	return err
}

// readOthers reads the counters that show whether reclaimed pods are in the way of other pods. It reads the memory
// stalls of every pod that is not reclaimed, and the CPU counters of the containers that run on the unclaimed CPUs.
func (r reader) readOthers(pods []cgroup.Pod) error {
	entries := map[string]*roster.PodEntry{}
	for _, entry := range r.Entries {
		entries[entry.UID] = entry
	}
	stalled := false
	for _, pod := range pods {
		entry := entries[pod.UID]
		// Skip reclaimed pods. They are recognised by cpu.idle, which the driver sets on a pod whose containers all run on
		// reclaimed time.
		if idle, _ := kernelfile.Read(r.file(pod.Path, cgroup.FileIdle)); entry != nil && strings.HasPrefix(idle, "1") {
			continue
		}
		if stall, err := readStall(r.file(pod.Path, "memory.pressure")); err == nil {
			r.memoryStalls[pod.Path], stalled = stall, stalled || stall > 0
		} else if !r.cgroups.CanIgnore(pod.Path, err) {
			return err
		}
		// Skip the CPU counters of node agents. Node agents run on the reserved CPUs, so their CPU pressure says nothing
		// about reclaimed containers.
		if slices.Contains(r.Node.Agents, pod.UID) {
			continue
		}
		names, err := r.cgroups.Children(pod.Path)
		if err != nil && !cgroup.IsGone(err) {
			return err
		}
		for _, name := range names {
			if !holdsCPUs(entry, name) {
				if err := r.readContainer(pod, name, grant.Resources{}); err != nil {
					return err
				}
			}
		}
	}
	if !stalled {
		return nil // skip meminfo, because the available memory matters only under memory pressure
	}
	info, err := readTable(filepath.Join(r.hostRoot, "proc/meminfo"), "MemTotal", "MemAvailable")
	r.available = float64(info["MemAvailable"]) / float64(max(1, info["MemTotal"]-info["Hugetlb"]))
	return err
}

// holdsCPUs reports whether the container with the given cgroup name has exclusive CPUs, pool time or reclaimed time.
// The roster entry is nil for an ordinary pod.
func holdsCPUs(entry *roster.PodEntry, name string) bool {
	return entry != nil && slices.ContainsFunc(entry.Holders, func(h roster.Holder) bool {
		holds := h.Grants.Total()
		return h.Cgroup == name && (!holds.CPUs.IsZero() || len(holds.Fractions) > 0)
	})
}

// readContainer adds the CPU counters of one container to r.containers, unless the container has ended.
func (r reader) readContainer(pod cgroup.Pod, name string, holds grant.Resources) (err error) {
	path, c := pod.Container(name), container{holds: holds}
	if c.usage, c.own, err = r.readCPUStat(path); err == nil {
		c.stall, err = readStall(r.file(path, "cpu.pressure"))
	}
	if err == nil {
		_, c.pod, err = r.readCPUStat(pod.Path)
	}
	if err == nil {
		r.containers[path] = c
	}
	return r.unlessEnded(path, err)
}

func (r reader) readCPUStat(path string) (time.Duration, throttling, error) {
	stat, err := readTable(r.file(path, "cpu.stat"), "usage_usec")
	return time.Duration(stat["usage_usec"]) * time.Microsecond, throttling{stat["nr_periods"], stat["nr_throttled"]}, err
}

// unlessEnded returns err, or nil if err only means that the pod or container with the cgroup at path has ended.
func (r reader) unlessEnded(path string, err error) error {
	if r.cgroups.CanIgnore(path, err) {
		return nil
	}
	return err
}

func (r reader) file(path, name string) string { return filepath.Join(r.cgroups.Dir(path), name) }
