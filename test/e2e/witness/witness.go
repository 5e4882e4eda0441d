// Package witness checks that each running container is where the claims' status says.
//
// It imports nothing of the driver, and has its own parser of CPU lists and its own type for
// the status, so that a fault in the driver's code cannot hide itself here. It reads
// /proc/PID/status, not the cgroup files that the driver writes.
package witness

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PinsItself is the annotation with which a test marks a pod whose processes narrow their own
// affinity, as DPDK's do. A holder in such a pod may be on any part of its claims' CPUs.
const PinsItself = "testbed/pins-itself"

// Scene is the API's objects and the node's processes at about one moment.
type Scene struct {
	Pods      []corev1.Pod
	Claims    []resourceapi.ResourceClaim
	Processes []Process
}

// Process is a process of a pod, with what the kernel allows it.
type Process struct {
	PID        string
	Cgroup     string
	CPUs, Mems List
}

// container is a running container, with what the claims' status promises it.
type container struct {
	name       string
	hasClaim   bool
	pinsItself bool
	promised   promise
	processes  []Process
}

// Check returns an error that names each misplaced container. A container that it cannot
// judge, because its processes or its claim's status are missing, is an error too.
func (s Scene) Check() error {
	held, heldErr := heldCPUs(s.Claims)
	containers, containersErr := s.containers()
	errs := []error{heldErr, containersErr}

	var ordinary List
	for _, c := range containers {
		if !c.hasClaim {
			for _, p := range c.processes {
				ordinary = ordinary.union(p.CPUs)
			}
		}
	}
	for _, c := range containers {
		for _, p := range c.processes {
			if c.pinsItself && len(p.CPUs.minus(c.promised.cpus)) == 0 {
				p.CPUs = c.promised.cpus
			}
			if err := c.promised.check(p, held, ordinary); err != nil {
				errs = append(errs, fmt.Errorf("%s: process %s %w", c.name, p.PID, err))
				break
			}
		}
	}
	return errors.Join(errs...)
}

// check judges one process. held is the exclusive CPUs of all claims, and ordinary is the
// CPUs of the containers that have no claim.
func (want promise) check(p Process, held, ordinary List) error {
	inPool := len(want.pool) > 0
	own := want.cpus.union(want.pool)
	trespass := p.CPUs.intersect(held).minus(want.cpus)
	switch {
	case len(want.mems) > 0 && !slices.Equal(p.Mems, want.mems):
		return fmt.Errorf("has the memory nodes %v, but its claims have %v", p.Mems, want.mems)
	case len(want.cpus) > 0 && !inPool && !slices.Equal(p.CPUs, want.cpus):
		return fmt.Errorf("has the CPUs %v, but its claims have %v", p.CPUs, want.cpus)
	case len(trespass) > 0:
		return fmt.Errorf("may run on the CPUs %v, which another holds", trespass)
	case len(own.minus(p.CPUs)) > 0:
		return fmt.Errorf("lacks the CPUs %v of its pool", own.minus(p.CPUs))
	// The status does not list what a pool has borrowed, but ordinary containers must have left it.
	case inPool && len(p.CPUs.intersect(ordinary)) > 0:
		return fmt.Errorf("is in a pool, but shares the CPUs %v with ordinary containers", p.CPUs.intersect(ordinary))
	}
	return nil
}

func (s Scene) containers() ([]container, error) {
	var containers []container
	var errs []error
	for i := range s.Pods {
		pod := &s.Pods[i]
		statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
		for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			at := slices.IndexFunc(statuses, func(status corev1.ContainerStatus) bool { return status.Name == spec.Name })
			if at < 0 || statuses[at].State.Running == nil {
				continue
			}
			c := container{
				name:       fmt.Sprintf("container %s of pod %s/%s", spec.Name, pod.Namespace, pod.Name),
				hasClaim:   len(spec.Resources.Claims) > 0,
				pinsItself: metav1.HasAnnotation(pod.ObjectMeta, PinsItself),
				processes:  s.processesOf(statuses[at].ContainerID),
			}
			var err error
			if c.promised, err = promiseTo(pod, spec, s.Claims); err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", c.name, err))
				continue
			}
			if len(c.processes) == 0 {
				errs = append(errs, fmt.Errorf("%s is said to run, but has no process", c.name))
			}
			containers = append(containers, c)
		}
	}
	return containers, errors.Join(errs...)
}

// processesOf relies on every runtime putting a container's id in the path of its cgroup.
func (s Scene) processesOf(containerID string) (found []Process) {
	_, id, _ := strings.Cut(containerID, "://")
	for _, p := range s.Processes {
		if id != "" && strings.Contains(p.Cgroup, id) {
			found = append(found, p)
		}
	}
	return found
}
