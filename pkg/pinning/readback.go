package pinning

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Reading is what the kernel reports for one running holder.
type Reading struct {
	// Container is the holder's name, and Path is its cgroup.
	Container, Path string
	Grants          grant.Set
	Expected        desired.Expectation
	Effective       desired.Cpuset
	// Problem is nil if the effective CPUs and NUMA nodes are those expected.
	Problem *NotPinnedError
}

// NotPinnedError says that the kernel does not give a holder the CPUs or the NUMA nodes that it was granted.
type NotPinnedError struct {
	// Cause names the container, says what it has and, as far as that is known, why.
	Cause string
	// Fix tells an administrator what to do about it.
	Fix string
	// Offline is true if the only cause is that CPUs are offline.
	Offline bool
}

func (e *NotPinnedError) Error() string { return e.Cause + "; " + e.Fix }

// overwrittenError says that a cgroup file does not hold the value that was just written to it.
type overwrittenError struct{ cgroup.Change }

func (e *overwrittenError) Error() string {
	return fmt.Sprintf("%s of cgroup %s reads %q after it was set to %q; look for another program that changes it",
		e.File, e.Path, e.From, e.To)
}

// Readings returns what the kernel reports for the running holders of a pod. It is the part of [Host.Check] that
// compares no cgroup file with its desired value, and likewise changes nothing and takes no lock.
func (h Host) Readings(node desired.NodeState, entry *roster.PodEntry) ([]Reading, error) {
	observed, err := h.observe(entry.Pod, entry)
	if err != nil {
		return nil, err
	}
	return h.readBack(node, entry.Pod, observed, desired.For(node, observed))
}

// readBack reads the effective CPUs and NUMA nodes of each running holder of a pod. The parameter "want" is the result
// of [desired.For] for the observed pod.
func (h Host) readBack(
	node desired.NodeState, pod cgroup.Pod, observed desired.Pod, want desired.PodState,
) (readings []Reading, errs error) {
	for i, container := range observed.Containers {
		if len(container.Grants) == 0 || container.Stopped {
			continue
		}
		r := Reading{
			Container: container.Name, Path: pod.Container(container.Cgroup), Grants: container.Grants,
			Expected: desired.Expect(node, container.Grants.Total(), want.Containers[i]),
		}
		var err error
		r.Effective, err = h.Cgroups.Effective(r.Path)
		deviation := r.Expected.Deviation(r.Effective)
		switch {
		case (err != nil || deviation != "") && h.Cgroups.IsEmpty(r.Path):
			continue // The container has just ended.
		case err != nil:
			errs = errors.Join(errs, fmt.Errorf("read back the cpuset of container %q: %w", r.Container, err))
			continue
		case deviation != "":
			r.Problem = cmp.Or(h.explain(r.Path, r.Expected.Lacking(r.Effective)), &NotPinnedError{
				Cause: "for a reason that the host's cgroups do not show",
				Fix:   "look for another program that changes the cpusets of pods",
			})
			r.Problem.Cause = fmt.Sprintf("container %q %s, %s", r.Container, deviation, r.Problem.Cause)
		}
		readings = append(readings, r)
	}
	return readings, errs
}

// explain looks for the reason why the container whose cgroup is at path lacks some CPUs or NUMA nodes. The result's
// Cause is only the end of a sentence. The result is nil if the host shows no reason.
func (h Host) explain(path string, lacking desired.Cpuset) *NotPinnedError {
	var causes []string
	if online, err := h.Cgroups.OnlineCPUs(); err == nil {
		if offline := lacking.CPUs.Minus(online); !offline.IsZero() {
			cause := fmt.Sprintf("CPUs %s are offline", offline)
			if lacking == (desired.Cpuset{CPUs: offline}) {
				const fix = "bring them back online, or delete the pod to have others"
				return &NotPinnedError{Cause: "because " + cause, Fix: fix, Offline: true}
			}
			causes = append(causes, cause)
		}
		withheld, _ := h.Cgroups.Withheld(online) // A cgroup that cannot be read is not named.
		for _, w := range withheld {
			if w.CPUs = w.CPUs.Intersect(lacking.CPUs); !w.CPUs.IsZero() {
				causes = append(causes, w.String())
			}
		}
	}
	if holder := h.Cgroups.WithholderOfMems(path, lacking.Mems); holder != "" {
		causes = append(causes, fmt.Sprintf("NUMA nodes %s are outside the cpuset of cgroup %s", lacking.Mems, holder))
	}
	if len(causes) == 0 {
		return nil
	}
	const fix = "give them back to the kubelet's pods, or delete the pod to have others"
	return &NotPinnedError{Cause: "because " + strings.Join(causes, " and "), Fix: fix}
}

// verify returns an error unless the kernel reports that a holder which has just been synced has its CPUs, its NUMA
// nodes and its limits.
func (h Host) verify(container NewContainer, outcome Outcome) error {
	path := container.Pod.Container(container.Holder.Cgroup)
	reading := outcome.reading(path)
	// A sync silently skips a cgroup that has vanished.
	if reading == nil {
		return fmt.Errorf("cgroup %s does not exist, or has no process", path)
	}
	if reading.Problem != nil {
		return reading.Problem
	}
	for _, applied := range outcome.Cgroups {
		if applied.Path != container.Pod.Path && applied.Path != path && applied.Path != cgroup.Inner(path) {
			continue
		}
		changes, err := h.Cgroups.Diff(applied.Path, applied.Values)
		if len(changes) > 0 {
			return &overwrittenError{changes[0]}
		}
		if err != nil && !h.canIgnore(applied, err) {
			return err
		}
	}
	if container.PID == 0 {
		return nil
	}
	effective, err := h.Cgroups.EffectiveOfProcess(container.PID)
	if err != nil {
		return fmt.Errorf("read back the CPUs of the container's process: %w", err)
	}
	deviation := reading.Expected.Deviation(effective)
	if deviation == "" {
		return nil
	}
	// The host may have taken CPUs since the cgroup was read.
	problem := cmp.Or(h.explain(path, reading.Expected.Lacking(effective)), &NotPinnedError{
		Cause: "although its cgroup has them",
		Fix:   "remove the CPU affinity that it inherits from the container runtime, such as systemd's CPUAffinity",
	})
	problem.Cause = fmt.Sprintf("the process of container %q %s, %s", reading.Container, deviation, problem.Cause)
	return problem
}
