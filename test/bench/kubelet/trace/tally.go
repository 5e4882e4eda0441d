package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"

	"k8s.io/apimachinery/pkg/util/sets"
)

// tally is what happened on one side.
type tally struct {
	steps, workloads int
	// scheduled counts the pods that were bound to a node, and refusals those of them that the node refused.
	scheduled, refusals int
	// byReason has the refusals, by their reason.
	byReason map[string][]*refusalError
	// refused has the workloads with a refused pod, pending those with an unschedulable pod, and waited those that had
	// no running pod at the end of a step.
	refused, pending, waited sets.Set[workload]
	// neverRan counts the workloads that ended while they waited.
	neverRan int
	// cpus, waits and needlessWaits are sums over the ends of all steps: of the CPUs in use, of the waiting workloads,
	// and of the waiting workloads for which some NUMA node had room.
	cpus, waits, needlessWaits int
}

func newTally() tally {
	return tally{byReason: map[string][]*refusalError{}, refused: sets.New[workload](), pending: sets.New[workload](), waited: sets.New[workload]()}
}

func (t *tally) addRefusal(w workload, refusal *refusalError) {
	t.refusals++
	t.refused.Insert(w)
	t.byReason[refusal.reason] = append(t.byReason[refusal.reason], refusal)
}

func (t *tally) addStep(s step, waiting []workload, u usage) {
	t.steps++
	t.workloads += len(s.arrivals)
	t.cpus += u.cpus()
	t.waits += len(waiting)
	for _, w := range waiting {
		t.waited.Insert(w)
		if u.hasRoom(w.amounts) {
			t.needlessWaits++
		}
	}
}

func (t *tally) meanCPUs() float64 { return float64(t.cpus) / float64(t.steps) }

func (t *tally) printReasons(w io.Writer, side string) {
	for _, reason := range slices.Sorted(maps.Keys(t.byReason)) {
		fmt.Fprintf(w, "%s: %d refusals like %v\n", side, len(t.byReason[reason]), t.byReason[reason][0])
	}
}

func printTallies(w io.Writer, kubelet, driver, control tally) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(title string, onKubelet, onDriver any) {
		fmt.Fprintf(table, "%s\t%v\t%v\n", title, onKubelet, onDriver)
	}
	row("", "KUBELET", "DRANUMA")
	row("Workloads", kubelet.workloads, driver.workloads)
	row("  with a refused pod", kubelet.refused.Len(), driver.refused.Len())
	row("  with a Pending pod", kubelet.pending.Len(), driver.pending.Len())
	row("  that waited a step or more", kubelet.waited.Len(), driver.waited.Len())
	row("  that never ran", kubelet.neverRan, driver.neverRan)
	row("Pods scheduled", kubelet.scheduled, driver.scheduled)
	row("  and then refused", kubelet.refusals, driver.refusals)
	row("Steps waited, by all workloads", kubelet.waits, driver.waits)
	row("  while a NUMA node had room", kubelet.needlessWaits, driver.needlessWaits)
	row(fmt.Sprintf("Mean CPUs in use, of %d", clusterCPUs), fmt.Sprintf("%.1f", kubelet.meanCPUs()), fmt.Sprintf("%.1f", driver.meanCPUs()))
	fmt.Fprintf(table, "\nIn the control, the driver's overbooked nodes refused %d of %d pods.\n", control.refusals, control.scheduled)
	kubelet.printReasons(table, "kubelet")
	driver.printReasons(table, "dranuma")
	control.printReasons(table, "control")
	fmt.Fprintln(table)
	return table.Flush()
}
