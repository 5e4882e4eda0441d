//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// secondary names the container of the example that runs the secondary process.
const secondary = "stats"

func TestDPDKForwardsWhileASecondaryProcessWatches(t *testing.T) {
	onlyInFullWithoutTwin(t)
	must(t, cluster.ImportDPDK(t.Context()))
	ns := newNamespace(t)
	// This sends the example to the second NUMA node, which nothing would pick by default.
	ns.createHolder(t, "filler", amounts{"cpu": "4"})
	ns.awaitPod(t, "filler")
	pod := ns.runExample(t, "dpdk")
	markPinsItself(t, pod)
	held := placementOf(t, pod)
	equal(t, "NUMA node of the claim's CPUs", nodesOf(held.cpus), mask.Of(1))

	if !t.Run("the secondary sees the counters of both ports grow", func(t *testing.T) { awaitTraffic(t, pod) }) {
		return
	}
	primary := cgroupOf(t, pod, app)
	proc := "/proc/" + primary.leaf().read(t, "cgroup.procs")

	t.Run("two threads forward, each on a CPU of the claim", func(t *testing.T) {
		// A worker that has no port sleeps, and one that polls is always runnable.
		lists := strings.Fields(onNode(t, fmt.Sprintf(
			`awk '/^Name:/ { worker = /worker/ } /^State:/ { state = $2 } /^Cpus_allowed_list:/ && worker && state == "R" { print $2 }' %s/task/*/status`, proc)))
		t.Logf("the claim has CPUs %s, and the forwarding threads have %q", held.cpus, lists)
		var polled mask.Set
		for _, list := range lists {
			polled = polled.Union(parseList(t, list))
		}
		equal(t, "forwarding threads", len(lists), 2)
		equal(t, "number of their CPUs", polled.Len(), 2)
		equal(t, "their CPUs within the claim", polled.Intersect(held.cpus), polled)
	})
	t.Run("its hugepages are on the claim's NUMA node", func(t *testing.T) {
		mappings := onNode(t, fmt.Sprintf("grep ' file=/dev/hugepages/.* huge ' %s/numa_maps", proc))
		pagesByNode := map[string]int{}
		for _, match := range pagesOnNode.FindAllStringSubmatch(mappings, -1) {
			pages, err := strconv.Atoi(match[2])
			must(t, err)
			pagesByNode[match[1]] += pages
		}
		t.Logf("hugepages by NUMA node: %v", pagesByNode)
		equal(t, "NUMA nodes with pages", len(pagesByNode), 1)
		equal(t, "bytes on the claim's NUMA node, against the pod's usage",
			strconv.Itoa(pagesByNode[held.mems.String()]*hugepageKiB<<10), primary.parent().read(t, "hugetlb.2MB.current"))
	})
	t.Run("the claim has no warning, although its threads pin themselves", func(t *testing.T) { awaitWarnings(t, pod) })
	t.Run("a primary that was killed forwards again", func(t *testing.T) {
		primary.kill(t)
		awaitTraffic(t, ns.awaitRestart(t, pod))
	})
}

// packetCounts matches the received and the sent packets of one port in a report of
// the secondary.
const packetCounts = `NIC statistics for port %d .*\s+RX-packets: (\d+).*\s+TX-packets: (\d+)`

// bothPorts matches one whole report.
var bothPorts = regexp.MustCompile(fmt.Sprintf(packetCounts+`.*\s+#+ `+packetCounts, 0, 1))

// awaitTraffic waits until the secondary has printed two more reports, of which the
// later one has the higher count in each direction of each port.
func awaitTraffic(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	earlier, err := cluster.Logs(t.Context(), pod, secondary)
	must(t, err)
	eventually(t, func() error {
		logs, err := cluster.Logs(t.Context(), pod, secondary)
		if err != nil {
			return err
		}
		logs = strings.TrimPrefix(logs, earlier)
		reports := bothPorts.FindAllStringSubmatch(logs, -1)
		if len(reports) < 2 {
			return fmt.Errorf("the secondary has not printed two reports:\n%s", logs)
		}
		before, after := reports[len(reports)-2][1:], reports[len(reports)-1][1:]
		for i := range after {
			from, err := strconv.Atoi(before[i])
			must(t, err)
			to, err := strconv.Atoi(after[i])
			must(t, err)
			if to <= from {
				return fmt.Errorf("the packet counters went from %v to %v", before, after)
			}
		}
		t.Logf("the packet counters went from %v to %v", before, after)
		return nil
	})
}
