// Package plan decides which value each tunable setting of a host should have. It does no I/O.
//
// The wanted value is a function of the setting's original value and of all prepared claims. So claims can start and
// end in any order, and restoring is not a step of its own: without a claim that needs a change, the original is
// wanted.
package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// Kind says what a [Setting] controls.
type Kind int

// The values of the first three kinds are lists of CPUs. Those of the others are the text of their files.
const (
	// Bans are the CPUs to which one irqbalance process gives no interrupt.
	Bans Kind = iota
	// DefaultAffinity is the affinity that interrupts get when they are set up.
	DefaultAffinity
	// Affinity is the affinity of one interrupt.
	Affinity
	// WakeLatency is the resume latency of one CPU.
	WakeLatency
	// Governor is the governor of one cpufreq policy.
	Governor
)

// Setting is one value of the host, as it was read.
type Setting struct {
	Kind Kind
	// Path names the file or socket, from the host's root.
	Path  string
	Value string
	// Err says why the value could not be read. Path may then name a directory of settings.
	Err error
	// CPUs are those on which the setting acts now: the effective affinity of an interrupt, the CPU of a resume latency,
	// or the CPUs of a cpufreq policy.
	CPUs mask.Set
	// IRQ is the number of an interrupt, and NUMANode is that of its device or -1. Both are set only for an Affinity.
	IRQ, NUMANode int
}

// Request is the tuning that one claim asks for some of its exclusive CPUs.
type Request struct {
	ClaimUID string
	CPUs     mask.Set
	grant.Tuning
}

// Node is what the ledger and the machine contribute to a plan.
type Node struct {
	Machine *machine.Machine
	// Held are the exclusive CPUs of all claims, tuned or not.
	Held     mask.Set
	Requests []Request
}

// Step is a setting that needs a write, or that some claim cannot have as it asks.
type Step struct {
	*Setting
	goal
	// Write says that Want must be written.
	Write bool
	// Drifted says that somebody has replaced a value that the daemon had checked, with one that a claim cannot have.
	Drifted bool
}

// goal is what the claims want of one setting.
type goal struct {
	Want string
	// For has the claims' CPUs that lack their tuning until the setting has the value Want. It is empty if the
	// original value will do, unless there is an Obstacle.
	For mask.Set
	// Obstacle says why the setting must not be changed for those CPUs.
	Obstacle string
}

// For compares the host's settings with what the node's claims want. It returns the steps in the order of the
// settings, and the overrides to store before any step is written. The settings must include every one that exists,
// because the override of any other is dropped. The default affinity must come before the interrupts.
func For(node Node, settings []Setting, stored desired.Overrides) ([]Step, desired.Overrides) {
	var steps []Step
	next, irqs := desired.Overrides{}, newInterrupts(node, settings, stored)
	for i := range settings {
		s := &settings[i]
		if s.Err != nil {
			if kept, cpus := keep(stored, next, s.Path), node.asking(s); kept || !cpus.IsZero() {
				steps = append(steps, Step{Setting: s, For: cpus, Obstacle: s.Err.Error()})
			}
			continue
		}
		override, known := stored[s.Path]
		changed := known && !slices.Contains(override.Ours, s.Value)
		if !known || changed {
			override = desired.Override{Original: irqs.originalOf(s, override), Ours: []string{s.Value}}
		}
		step := Step{Setting: s}
		if s.Kind.steersInterrupts() {
			step.goal = irqs.goal(s, override.Original)
		} else {
			step.goal = node.powerGoal(s, override.Original)
		}
		// irqbalance reports a new value only after its next scan, so it may have another one than the value read.
		step.Write = s.Value != step.Want || s.Kind == Bans && !slices.Equal(override.Ours, []string{step.Want})
		step.Drifted = changed && step.Write && !step.For.IsZero()
		if step.Write || step.Obstacle != "" {
			steps = append(steps, step)
		}
		if step.Write || step.Want != override.Original || irqs.mustRemember(s, next) {
			next[s.Path] = step.apply(override)
		}
	}
	return steps, next
}

// keep copies the overrides at or below a path that cannot be read, and reports whether there were any.
func keep(from, to desired.Overrides, unreadable string) (kept bool) {
	for path, override := range from {
		if path == unreadable || strings.HasPrefix(path, unreadable+"/") {
			to[path], kept = override, true
		}
	}
	return kept
}

// apply returns the override as it must be stored before the step is written.
func (s *Step) apply(override desired.Override) desired.Override {
	var earlier []string
	if s.Write && s.Kind == Bans {
		earlier = slices.DeleteFunc(slices.Clone(override.Ours), func(value string) bool { return value == s.Want })
	} else if s.Write {
		earlier = []string{s.Value}
	}
	return desired.Override{Original: override.Original, Ours: append(earlier, s.Want)}
}

// MarkWritten updates the overrides from [For] after the step's write has succeeded. If irqbalance has reported the
// very list that it was then sent, no other list is pending.
func (s *Step) MarkWritten(overrides desired.Overrides) {
	if s.Value == s.Want {
		overrides[s.Path] = desired.Override{Original: overrides[s.Path].Original, Ours: []string{s.Want}}
	}
}

// MarkManaged updates the overrides from [For] after the kernel has refused the step's write because it manages the
// interrupt. The affinity is then the kernel's own, even if it looks like one of the daemon's.
func (s *Step) MarkManaged(overrides desired.Overrides) {
	overrides[s.Path] = desired.Override{Original: s.Value, Ours: []string{s.Value}}
}

// asking returns the CPUs whose claims ask for a setting's kind of tuning, as far as the setting acts on them.
func (n Node) asking(s *Setting) mask.Set {
	return Asking(n.Requests, s.Kind).Intersect(cmp.Or(s.CPUs, n.Machine.CPUs))
}

// Asking returns the CPUs of the requests whose tuning needs the given kind of setting.
func Asking(requests []Request, kind Kind) (cpus mask.Set) {
	for i := range requests {
		request := &requests[i]
		if kind.steersInterrupts() && request.MoveInterrupts || powerValue(kind, request.Tuning) != "" {
			cpus = cpus.Union(request.CPUs)
		}
	}
	return cpus
}

func (k Kind) steersInterrupts() bool { return k == Bans || k == DefaultAffinity || k == Affinity }

// Field returns the name of the field of a ClaimConfig's tuning that needs this kind of setting.
func (k Kind) Field() string {
	switch k {
	case WakeLatency:
		return "wakeLatency"
	case Governor:
		return "governor"
	default:
		return "interrupts"
	}
}
