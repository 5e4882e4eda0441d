//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func TestOneClaimGivesAlignedResources(t *testing.T) {
	pod := newNamespace(t).runExample(t, "basic")
	seen := probe(t, pod, app, "-memory=16", "-hugepages=64", "-excess=66", "-spin=2s")
	cpus := parseList(t, seen.CPUs)
	container := cgroupOf(t, pod, app)

	t.Run("four CPUs are two whole cores of one NUMA node", func(t *testing.T) {
		equal(t, "CPUs", cpus.Len(), 4)
		equal(t, "whole cores", wholeCores(cpus), 2)
		equal(t, "NUMA nodes", nodesOf(cpus).Len(), 1)
		equal(t, "CPUs at the start", startingCPUs(t, pod, app).String(), seen.CPUs)
	})
	t.Run("memory is on the NUMA node of the CPUs", func(t *testing.T) {
		equal(t, "allowed NUMA nodes", seen.Mems, nodesOf(cpus).String())
		checkMapping(t, seen.Memory, nodesOf(cpus).First(), 16, 4)
		equal(t, "memory.max", container.leaf().read(t, "memory.max"), "1073741824")
	})
	checkHugepages(t, seen, container, 64)
	t.Run("a busy loop is never throttled", func(t *testing.T) {
		for _, c := range container.upToPod() {
			equal(t, "quota of "+string(c), c.quota(t), "max")
		}
		// Read the container's count. The pod's can include throttling of its sandbox,
		// from before the driver lifted the quota.
		if stat := container.read(t, "cpu.stat"); !strings.Contains(stat, "\nnr_throttled 0\n") {
			t.Errorf("the container was throttled:\n%s", stat)
		}
	})
	t.Run("the environment and the claim's status tell the placement", func(t *testing.T) {
		placed := placementOf(t, pod)
		equal(t, "status cpus", placed.cpus.String(), seen.CPUs)
		equal(t, "status mems", placed.mems.String(), seen.Mems)
		equal(t, "DRANUMA_CPUS", seen.Env["DRANUMA_CPUS"], seen.CPUs)
		equal(t, "DRANUMA_MEMS", seen.Env["DRANUMA_MEMS"], seen.Mems)
		equal(t, "DRA_CPUSET", seen.Env["DRA_CPUSET_"+string(placed.claim.UID)], seen.CPUs)
	})
	t.Run("kubectl numa top prints what the README shows", func(t *testing.T) { checkREADMEsTop(t, pod.Namespace) })
}

func TestFirstAvailableClaimSpansBothNUMANodes(t *testing.T) {
	pod := newNamespace(t).runExample(t, "spanning")
	seen := probe(t, pod, app)
	cpus := parseList(t, seen.CPUs)

	for _, node := range numaNodes {
		equal(t, "CPUs among "+node.CPUs.String(), cpus.Intersect(node.CPUs).Len(), 6)
	}
	equal(t, "allowed NUMA nodes", seen.Mems, "0-1")
	equal(t, "DRANUMA_CPUS", seen.Env["DRANUMA_CPUS"], seen.CPUs)
	equal(t, "status cpus", placementOf(t, pod).cpus.String(), seen.CPUs)
}

func wholeCores(cpus mask.Set) (count int) {
	for _, node := range numaNodes {
		for _, core := range node.Cores {
			if cpus.Contains(core) {
				count++
			}
		}
	}
	return count
}
