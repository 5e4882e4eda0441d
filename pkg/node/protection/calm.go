package protection

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/placement"
)

// memoryTolerance is the share of a NUMA node's memory by which its use may wander without causing a round. It is an
// eighth of the margin at which pods are moved.
const memoryTolerance = 0.0025

// glance is what can be learnt about a node without reading its pods' cgroups. A periodic round is needless if the last
// round left all well, and a glance shows nothing new.
type glance struct {
	// The placer, the records and the pods are replaced whenever they change, so their pointers can be compared.
	placer  *placement.Placer
	records []*placement.Record
	pods    sets.Set[*corev1.Pod]
	// available has the share of each NUMA node's memory that is available, in the order of the machine's NUMA nodes.
	available []float64
}

func (g *Guard) glance() glance {
	pods, _ := g.Pods()
	now := glance{placer: g.State.Placer(), records: g.Ledger.Records(), pods: sets.New(pods...)}
	for i := range now.placer.Machine.NUMANodes {
		node := &now.placer.Machine.NUMANodes[i]
		bytes, _ := machine.AvailableMemory(g.HostRoot, node.ID) // A round reports errors.
		now.available = append(now.available, float64(bytes)/float64(max(1, node.Memory)))
	}
	return now
}

func (a glance) isLike(b glance) bool {
	isNear := func(x, y float64) bool { return max(x-y, y-x) < memoryTolerance }
	return a.placer == b.placer && slices.Equal(a.records, b.records) && maps.Equal(a.pods, b.pods) &&
		slices.EqualFunc(a.available, b.available, isNear)
}

func (g *Guard) pollPeriod() time.Duration { return max(1, g.Period/pollsPerPeriod) }

// isRoundNeeded reports whether a poll must be followed by a round. Each poll looks at the hugepages, and one poll in
// each period takes a glance. At least one period in calmPeriods has a round.
func (g *Guard) isRoundNeeded(now time.Time) bool {
	_, isListed := g.Pods()
	if g.hugepages.Changed(slices.Values(g.hugepagePaths)) || isListed != g.last.knewPods || g.isRoundDue {
		return true
	}
	// Polls are not exactly on time, so take the one that is nearest to the end of the period.
	if now.Sub(g.glancedAt) < g.Period-g.pollPeriod()/2 {
		return false
	}
	g.glancedAt = now
	return !g.isAllWell() || now.Sub(g.last.at) >= calmPeriods*g.Period || !g.glance().isLike(g.last.seen)
}

// isAllWell reports whether the last round left nothing to follow up: no failure, no confined pod, no shortfall, and no
// warning that has to be removed later.
func (g *Guard) isAllWell() bool {
	var newcomers int
	g.locked(func() { newcomers = len(g.newcomers) })
	return g.last.err == nil && g.last.wasSettled &&
		newcomers+len(g.State.Inputs().Protection.PodMems)+len(g.last.scene.Shortfalls())+len(g.memoryWarned) == 0
}

// freeHugepagesPaths returns the paths of the files that count the free pages of each hugepage pool that has pages.
func freeHugepagesPaths(hostRoot string, m *machine.Machine) (paths []string) {
	for i := range m.NUMANodes {
		for size := range m.NUMANodes[i].Hugepages {
			paths = append(paths, filepath.Join(machine.HugepagePoolDir(hostRoot, m.NUMANodes[i].ID, size), "free_hugepages"))
		}
	}
	return paths
}
