package convert

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// The fixed names of the generated claim's requests. A request for the CPUs of a single container is named by
// [requestName].
const (
	// sharedRequest names the generated claim's request for the CPUs that several containers share.
	sharedRequest = "shared"
	// initRequest names the generated claim's request for the extra CPUs that init containers need.
	initRequest = "init"
	// memoryRequest names the generated claim's request for memory and hugepages.
	memoryRequest = "memory"
)

// The two commonest reasons why a pod cannot be converted. An error of [Pod] may wrap one.
var (
	ErrNotGuaranteed = errors.New("the pod is not Guaranteed")
	ErrNoWholeCPUs   = errors.New("no container has a whole number of CPUs")
)

// plan says which CPUs and memory a converted pod claims, and which containers use them. [divide] turns it into the
// claim's requests.
type plan struct {
	// spec is the pod's spec, with the requests and limits that the API server fills in by default.
	spec *corev1.PodSpec
	sets []*cpuSet
	// memory holds the memory and hugepages to claim. All containers that name the claim share them.
	memory corev1.ResourceList
	// members are the containers that name the claim.
	members []string
	// sharers are the members that use none of the claim's CPUs, and name the claim for its memory and hugepages alone.
	sharers []string
	// limits holds, by container name, the CPU and memory limits that the driver must enforce in place of the kubelet.
	// They go into the ClaimConfig's containerLimits.
	limits map[string]v1alpha1.ContainerLimit
}

// cpuSet is a number of exclusive CPUs to claim, with the containers (users) that will run on them. Unlike a cgroup's
// cpuset, it names no CPU ids.
type cpuSet struct {
	name  string
	cpus  int64
	users []string
	// keepsLimit means that the driver must not lift the CPU limits of the set's containers, because they share the set's
	// CPUs. The driver normally lifts the CPU limit of a container on exclusive CPUs. A limit that a container gets later,
	// in a resize, is kept too.
	keepsLimit bool
}

// planOf works out which CPUs and memory a pod must claim. The API server's defaults must have been filled in, with
// [Defaulted]. An error tells the pod's author what to change.
func planOf(spec *corev1.PodSpec, withSharers bool) (plan, error) {
	p := plan{spec: spec, limits: map[string]v1alpha1.ContainerLimit{}}
	own := map[string]*cpuSet{}
	for i, c := range containersOf(spec) {
		if err := checkAmounts(c.Resources); err != nil {
			return p, fmt.Errorf("container %q: %w", c.Name, err)
		}
		if hasBudget(spec) || ownCPUs(c) > 0 {
			p.members = append(p.members, c.Name)
		}
		longRunning := i >= len(spec.InitContainers) || isSidecar(c)
		if cpus := ownCPUs(c); cpus > 0 && longRunning {
			own[c.Name] = &cpuSet{name: requestName(i, c.Name), cpus: cpus, users: []string{c.Name}}
			p.sets = append(p.sets, own[c.Name])
		}
	}
	shared := &cpuSet{name: sharedRequest}
	var err error
	if hasBudget(spec) {
		err = p.claimBudget(shared)
	} else {
		if withSharers {
			p.addSharers()
		}
		err = p.claimContainers()
	}
	if err != nil {
		return p, err
	}
	p.lendToInitContainers(own, shared)
	p.sets = slices.DeleteFunc(p.sets, func(s *cpuSet) bool { return s.cpus == 0 })
	return p, nil
}

// requestName returns the name of the claim's request for the CPUs that a container has to itself, such as "cpu-app".
// The name is short enough for [divide] to add a prefix. If the container's name has to be cut, the container's index
// keeps the result unique.
func requestName(index int, container string) string {
	if len(container) <= 50 {
		return "cpu-" + container
	}
	return strings.TrimRight(fmt.Sprintf("cpu%d-%.40s", index, container), "-")
}

// claimBudget fills in the plan for a pod with pod-level resources (spec.resources), and claims all of those resources.
// The CPUs that no container has to itself go to the given set, and the remaining containers run on that set.
func (p *plan) claimBudget(shared *cpuSet) error {
	budget := p.spec.Resources
	if err := checkAmounts(*budget); err != nil {
		return fmt.Errorf("spec.resources: %w", err)
	}
	if err := checkGuaranteed(*budget); err != nil {
		return fmt.Errorf("%w: spec.resources %w; write equal requests and limits "+
			"for cpu and memory there (a missing request defaults to the sum of the containers')", ErrNotGuaranteed, err)
	}
	cpus := budget.Limits.Cpu()
	if cpus.MilliValue()%1000 != 0 {
		return fmt.Errorf("spec.resources has %s CPUs, but exclusive CPUs are whole; write %d", cpus, cpus.Value())
	}
	peak := peakRequests(p.spec)
	for _, name := range namesIn(peak) {
		if need, have := peak[name], budget.Requests[name]; need.Cmp(have) > 0 {
			return fmt.Errorf("the containers request %s of %s, but spec.resources has %s; raise it, or lower theirs",
				&need, name, &have)
		}
	}
	p.memory, shared.keepsLimit = budget.Limits, true

	shared.cpus = cpus.Value() - total(p.sets)
	for i, c := range containersOf(p.spec) {
		longRunning := i >= len(p.spec.InitContainers) || isSidecar(c)
		if ownCPUs(c) > 0 || !longRunning {
			continue
		}
		shared.users = append(shared.users, c.Name)
		if taken := p.ownedWhileRunning(i); taken >= cpus.Value() {
			return fmt.Errorf("nothing is left for container %q: "+
				"the containers with CPUs of their own take all %d of the pod's; "+
				"raise the cpu in spec.resources, or lower theirs", c.Name, taken)
		}
	}
	return nil
}

// ownedWhileRunning returns the peak number of CPUs that other containers have to themselves while a given container
// runs. If that number is all of the pod's CPUs, the given container has no CPU to run on. The argument is the
// container's index in the result of [containersOf]. The container must be a sidecar or a regular container.
func (p *plan) ownedWhileRunning(index int) int64 {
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

// claimContainers fills in p.memory for a pod without pod-level resources. It counts only the memory of the containers
// that get CPUs to themselves (see [ownCPUs]), and of those that share a hugepage volume with them. It returns an error
// if the pod is not Guaranteed, or if no container gets CPUs to itself.
func (p *plan) claimContainers() error {
	members := p.spec.DeepCopy()
	for _, c := range containersOf(members) {
		if err := checkGuaranteed(c.Resources); err != nil {
			return fmt.Errorf("%w: container %q %w; give every container equal requests "+
				"and limits for cpu and memory, or give them to the pod in spec.resources", ErrNotGuaranteed, c.Name, err)
		}
		if !slices.Contains(p.members, c.Name) {
			c.Resources.Requests = nil
		}
	}
	if len(p.members) == 0 {
		return fmt.Errorf("%w, so there is nothing to claim; "+
			"give one whole CPUs, or give them to the pod in spec.resources", ErrNoWholeCPUs)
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

// holdLimit copies a container's CPU or memory limit, if it has one, to p.limits, so that the driver enforces it.
func (p *plan) holdLimit(c *corev1.Container, name corev1.ResourceName) {
	limit, held := c.Resources.Limits[name], p.limits[c.Name]
	switch {
	case limit.IsZero():
		return
	case name == corev1.ResourceCPU:
		held.CPU = &limit
	default:
		held.Memory = new(wholeBytes(limit))
	}
	p.limits[c.Name] = held
}
