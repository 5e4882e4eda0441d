// Package clusters_test runs examples.sh with a stand-in for kubectl. The
// end-to-end tests run it on a cluster.
package clusters_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// printing is a kubectl whose only pod is ready at once, and has printed these CPUs.
func printing(allowed, claimed string) string {
	return `case "$*" in
*"get pods --output name") echo pod/minimal ;;
*logs*) printf 'Cpus_allowed_list:\t` + allowed + `\nDRANUMA_CPUS=` + claimed + ` DRANUMA_MEMS=0\n' ;;
esac`
}

// pending is a kubectl whose only pod fits no node, and which lists these drivers of allocated devices.
func pending(drivers string) string {
	return `case "$*" in
*"get pods --output name") echo pod/minimal ;;
*condition=PodScheduled*) exit 1 ;;
*"get pods --output jsonpath"*) echo minimal 0/1 nodes are available ;;
"get resourceclaims"*) printf '` + drivers + `' ;;
esac`
}

// interrupted is a kubectl during whose "apply" the script is told to stop.
const interrupted = `case "$*" in
*apply*) kill -TERM $PPID ;;
*--wait=false) echo "$*" ;;
esac`

func TestExamplesScript(t *testing.T) {
	const noCluster = "exit 1"
	for _, test := range []struct {
		name, kubectl, examples, want string
		status                        int
	}{
		{"skips what needs other values", noCluster, "tiers", "tiers/chart/values.yaml", 0},
		{"skips what changes the cluster", noCluster, "admin", "changes the whole cluster", 0},
		{"skips what needs a Secret", noCluster, "postgres", "needs the Secret", 0},
		{"skips what needs an image of its own", noCluster, "dpdk", "needs the image", 0},
		{"takes paths as a shell completes them", noCluster, "tiers/ demo/examples/admin", "Skipped: tiers admin.", 0},
		{"refuses an unknown example", noCluster, "minimum", `no example "minimum"`, 2},
		{"passes a pinned pod", printing("2-3", "2-3"), "minimal", "Ran: minimal. Skipped: none.", 0},
		{"fails an unpinned pod", printing("0-7", "2-3"), "minimal", `runs on CPUs "0-7", and its claim has "2-3"`, 1},
		{"fails a pod that got no CPUs", printing("0-7", ""), "minimal", `its claim has ""`, 1},
		{"fails if minimal does not fit an unused node", pending("gpu.example.com"), "minimal", "pod minimal fits no node", 1},
		{"skips minimal beside the user's claims", pending("gpu.example.com dra.numa"), "minimal", "Skipped: minimal.", 0},
		{"deletes the example's namespace when stopped", interrupted, "minimal", "delete namespace example-minimal", 130},
	} {
		t.Run(test.name, func(t *testing.T) {
			bin := t.TempDir()
			if err := os.WriteFile(filepath.Join(bin, "kubectl"), []byte("#!/bin/sh\n"+test.kubectl+"\n"), 0o755); err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), "./examples.sh", strings.Fields(test.examples)...)
			cmd.Env = append(os.Environ(), "PATH="+bin+":"+os.Getenv("PATH"))
			output, err := cmd.CombinedOutput()
			if cmd.ProcessState.ExitCode() != test.status || !strings.Contains(string(output), test.want) {
				t.Errorf("got error %v, want status %d and %q in:\n%s", err, test.status, test.want, output)
			}
		})
	}
}
