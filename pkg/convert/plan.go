package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// The requests that are not named after a container.
const (
	sharedRequest = "shared"
	initRequest   = "init"
	memoryRequest = "memory"
)

// plan says what a pod claims and who uses it, whatever the NUMA nodes.
type plan struct {
	// spec is the defaulted pod.
	spec *corev1.PodSpec
	sets []*cpuSet
	// memory holds the memory and hugepages that the members share.
	memory corev1.ResourceList
	// members are the containers that name the claim.
	members []string
	// caps are limits that the driver must hold, by container.
	caps map[string]v1alpha1.ContainerLimit
}

// cpuSet is a number of CPUs that the same containers run on.
type cpuSet struct {
	name  string
	cpus  int64
	users []string
	// keepsLimit says that the users share the CPUs, each within any limit that it
	// has or gains in a resize.
	keepsLimit bool
}

func planOf(spec *corev1.PodSpec) (plan, error) {
	p := plan{spec: spec, caps: map[string]v1alpha1.ContainerLimit{}}
	own := map[string]*cpuSet{}
	for i, c := range containersOf(spec) {
		if err := checkAmounts(c.Resources); err != nil {
			return p, fmt.Errorf("container %q: %w", c.Name, err)
		}
		if hasBudget(spec) || ownCPUs(c) > 0 {
			p.members = append(p.members, c.Name)
		}
		if cpus := ownCPUs(c); cpus > 0 && (i >= len(spec.InitContainers) || isSidecar(c)) {
			own[c.Name] = &cpuSet{name: requestName(i, c.Name), cpus: cpus, users: []string{c.Name}}
			p.sets = append(p.sets, own[c.Name])
		}
	}
	shared := &cpuSet{name: sharedRequest}
	var err error
	if hasBudget(spec) {
		err = p.takeBudget(shared)
	} else {
		err = p.takeContainers()
	}
	if err != nil {
		return p, err
	}
	p.seatInitContainers(own, shared)
	p.sets = slices.DeleteFunc(p.sets, func(s *cpuSet) bool { return s.cpus == 0 })
	return p, nil
}

// requestName leaves room for the prefix of a part. A name that is cut short is
// told from others by its container's index.
func requestName(index int, container string) string {
	if len(container) <= 50 {
		return "cpu-" + container
	}
	return strings.TrimRight(fmt.Sprintf("cpu%d-%.40s", index, container), "-")
}

// takeBudget claims the pod-level resources, and leaves in shared the CPUs that
// are no container's own.
func (p *plan) takeBudget(shared *cpuSet) error {
	budget := p.spec.Resources
	if err := checkAmounts(*budget); err != nil {
		return fmt.Errorf("spec.resources: %w", err)
	}
	if err := checkGuaranteed(*budget); err != nil {
		return fmt.Errorf("the pod is not Guaranteed: spec.resources %w; write equal requests and limits for cpu and memory there (a missing request defaults to the sum of the containers')", err)
	}
	cpus := budget.Limits.Cpu()
	if cpus.MilliValue()%1000 != 0 {
		return fmt.Errorf("spec.resources has %s CPUs, but exclusive CPUs are whole; write %d", cpus, cpus.Value())
	}
	peak := peakRequests(p.spec)
	for _, name := range namesIn(peak) {
		if need, have := peak[name], budget.Requests[name]; need.Cmp(have) > 0 {
			return fmt.Errorf("the containers request %s of %s, but spec.resources has %s; raise it, or lower theirs", &need, name, &have)
		}
	}
	p.memory, shared.keepsLimit = budget.Limits, true

	shared.cpus = cpus.Value() - total(p.sets)
	for i, c := range containersOf(p.spec) {
		if ownCPUs(c) > 0 || i < len(p.spec.InitContainers) && !isSidecar(c) {
			continue
		}
		shared.users = append(shared.users, c.Name)
		if taken := p.takenBeside(i); taken >= cpus.Value() {
			return fmt.Errorf("nothing is left for container %q: the containers with CPUs of their own take all %d of the pod's; raise the cpu in spec.resources, or lower theirs", c.Name, taken)
		}
	}
	return nil
}

// takenBeside returns the most CPUs that are some container's own while the
// container with the index runs, which does so until the pod ends.
func (p *plan) takenBeside(index int) int64 {
	most, sidecars := total(p.sets), int64(0)
	for i := range p.spec.InitContainers {
		if c := &p.spec.InitContainers[i]; isSidecar(c) {
			sidecars += ownCPUs(c)
		} else if i > index {
			most = max(most, sidecars+ownCPUs(c))
		}
	}
	return most
}

// takeContainers claims the memory of the containers with whole CPUs.
func (p *plan) takeContainers() error {
	members := p.spec.DeepCopy()
	for _, c := range containersOf(members) {
		if err := checkGuaranteed(c.Resources); err != nil {
			return fmt.Errorf("the pod is not Guaranteed: container %q %w; give every container equal requests and limits for cpu and memory, or give them to the pod in spec.resources", c.Name, err)
		}
		if ownCPUs(c) == 0 {
			c.Resources.Requests = nil
		}
	}
	if len(p.members) == 0 {
		return errors.New("no container has a whole number of CPUs, so there is nothing to claim; give one whole CPUs, or give them to the pod in spec.resources")
	}
	p.memory = peakRequests(members)
	return nil
}

func total(sets []*cpuSet) (cpus int64) {
	for _, s := range sets {
		cpus += s.cpus
	}
	return cpus
}

// holdLimit has the driver hold a container to its CPU or memory limit, if it has one.
func (p *plan) holdLimit(c *corev1.Container, name corev1.ResourceName) {
	limit, caps := c.Resources.Limits[name], p.caps[c.Name]
	switch {
	case limit.IsZero():
		return
	case name == corev1.ResourceCPU:
		caps.CPU = &limit
	default:
		caps.Memory = &limit
	}
	p.caps[c.Name] = caps
}
