//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pagesOnNode matches a NUMA node's count in a line of numa_maps.
var pagesOnNode = regexp.MustCompile(`\bN(\d+)=(\d+)`)

func TestPostgreSQLRunsPinnedOnHugepages(t *testing.T) {
	onlyInFull(t, "TestExamplesGetWhatTheyDescribe")
	must(t, cluster.ImportPostgres(t.Context()))
	ns := newNamespace(t)
	_, err := cluster.Client.CoreV1().Secrets(string(ns)).Create(t.Context(), &corev1.Secret{
		Name:       "postgres",
		StringData: map[string]string{"password": rand.Text()},
	}, metav1.CreateOptions{})
	must(t, err)
	pod := ns.runExample(t, "postgres")
	held := placementOf(t, pod)

	t.Run("it answers a query", func(t *testing.T) {
		sum := query(t, pod, "CREATE TABLE numbers AS SELECT generate_series(1, 100000) AS n; SELECT sum(n) FROM numbers")
		equal(t, "sum", sum, "5000050000")
	})
	t.Run("its backends are pinned to the claim", func(t *testing.T) {
		equal(t, "held CPUs", held.cpus.Len(), 4)
		equal(t, "NUMA nodes", held.mems, nodesOf(held.cpus))
		status := query(t, pod, "SELECT pg_read_file('/proc/self/status')")
		for _, want := range []string{fmt.Sprintf("Cpus_allowed_list:\t%s\n", held.cpus), fmt.Sprintf("Mems_allowed_list:\t%s\n", held.mems)} {
			if !strings.Contains(status, want) {
				t.Errorf("%q is missing from:\n%s", want, status)
			}
		}
	})
	t.Run("its shared memory is in hugepages on the claim's NUMA node", func(t *testing.T) {
		mapping := query(t, pod, "SELECT line FROM string_to_table(pg_read_file('/proc/self/numa_maps'), E'\\n') AS line WHERE line LIKE '% huge %'")
		t.Log(mapping)
		nodes := pagesOnNode.FindAllStringSubmatch(mapping, -1)
		if len(nodes) != 1 {
			t.Fatalf("got the mappings %q, want one with hugepages on one NUMA node", mapping)
		}
		equal(t, "NUMA node", nodes[0][1], held.mems.String())

		pages, err := strconv.Atoi(query(t, pod, "SHOW shared_memory_size_in_huge_pages"))
		must(t, err)
		reserved := cgroupOf(t, pod, app).read(t, "hugetlb.2MB.rsvd.current")
		equal(t, "bytes of hugepages reserved", reserved, strconv.Itoa(pages*hugepageKiB<<10))
	})
}

// query returns the bare rows of the last statement in sql.
func query(t *testing.T, pod *corev1.Pod, sql string) string {
	t.Helper()
	rows, err := cluster.Exec(t.Context(), pod, app, "psql", "--quiet", "--tuples-only", "--no-align", "--command", sql)
	must(t, err)
	return strings.TrimSpace(rows)
}
