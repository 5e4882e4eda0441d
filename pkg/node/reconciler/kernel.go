package reconciler

import (
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// KernelLetsSystemdClearCPUsets reports whether the running kernel may let systemd empty the cpuset of a pod that has
// processes. It is the default of [Options.PodCPUsetsInSystemd].
func KernelLetsSystemdClearCPUsets() bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease") // empty if it cannot be read
	return !protectsCPUsets(string(release))
}

// protectsCPUsets reports whether a kernel release is known to refuse an empty cpuset for a cgroup that has processes.
func protectsCPUsets(release string) bool {
	v, err := version.ParseGeneric(strings.TrimSpace(release))
	return err == nil && v.Major() < 7
}
