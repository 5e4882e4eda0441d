package witness

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// script prints the pods' processes with their cgroups, and then the lists of each. It starts
// few programs, because each is slow under emulation. grep fails on a process that has just ended.
const script = `
members=$(grep -rs --include=cgroup.procs . /sys/fs/cgroup | grep kubepods) || exit 0
echo "$members"
for member in $members; do set -- "$@" "/proc/${member##*:}/status"; done
grep -sH _allowed_list "$@" || true`

var (
	memberLine = regexp.MustCompile(`(?m)^(/sys/.*):(\d+)$`)
	listLines  = regexp.MustCompile(`(?m)^/proc/(\d+)/status:Cpus_allowed_list:\s*(\S+)\n.*:Mems_allowed_list:\s*(\S+)$`)
)

// Observe reads the scene of a cluster with one node, on which run runs a shell script as root.
func Observe(ctx context.Context, client kubernetes.Interface, run func(context.Context, string) (string, error)) (Scene, error) {
	pods, podsErr := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	claims, claimsErr := client.ResourceV1().ResourceClaims("").List(ctx, metav1.ListOptions{})
	output, runErr := run(ctx, script)
	if err := errors.Join(podsErr, claimsErr, runErr); err != nil {
		return Scene{}, fmt.Errorf("observe the cluster: %w", err)
	}
	processes, err := parseProcesses(output)
	return Scene{Pods: pods.Items, Claims: claims.Items, Processes: processes}, err
}

// parseProcesses reads what script prints.
func parseProcesses(output string) (processes []Process, err error) {
	cgroups := map[string]string{}
	for _, match := range memberLine.FindAllStringSubmatch(output, -1) {
		cgroups[match[2]] = path.Dir(match[1])
	}
	for _, match := range listLines.FindAllStringSubmatch(output, -1) {
		p := Process{PID: match[1], Cgroup: cgroups[match[1]]}
		if err := errors.Join(p.CPUs.UnmarshalText([]byte(match[2])), p.Mems.UnmarshalText([]byte(match[3]))); err != nil {
			return nil, fmt.Errorf("read the status of process %s: %w", p.PID, err)
		}
		processes = append(processes, p)
	}
	return processes, nil
}
