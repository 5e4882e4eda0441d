package plan

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// maxBans is the longest list of CPUs that fits, with its command, into the 500 bytes that irqbalance reads.
const maxBans = 480

// interrupts decides the settings that steer interrupts.
type interrupts struct {
	Node
	// quiet are the CPUs that no interrupt may be on.
	quiet mask.Set
	// defaultPath is that of the default affinity, and byDefault is its stored override, if there is one.
	defaultPath string
	byDefault   desired.Override
}

func newInterrupts(node Node, settings []Setting, stored desired.Overrides) *interrupts {
	in := &interrupts{Node: node, quiet: Asking(node.Requests, Affinity)}
	if i := slices.IndexFunc(settings, func(s Setting) bool { return s.Kind == DefaultAffinity }); i >= 0 {
		in.defaultPath, in.byDefault = settings[i].Path, stored[settings[i].Path]
	}
	return in
}

// mustRemember reports whether a setting needs an override although the daemon has not changed it. Only so can a later
// sync tell an old interrupt from a new one that has inherited the daemon's default affinity, or notice drift.
func (in *interrupts) mustRemember(s *Setting, next desired.Overrides) bool {
	_, defaultIsOurs := next[in.defaultPath]
	return s.Kind.steersInterrupts() && (defaultIsOurs || !in.quiet.IsZero())
}

// cpusIn parses the value of a setting that is a list of CPUs. Such values are written by [mask.Set.String].
func cpusIn(value string) mask.Set {
	cpus, _ := mask.Parse(value)
	return cpus
}

// originalOf returns the value to restore for a setting whose value is not the daemon's. That is the value itself,
// unless it derives from one of the daemon's. The override is the setting's earlier one, or zero.
func (in *interrupts) originalOf(s *Setting, earlier desired.Override) string {
	switch {
	case s.Kind == Bans && earlier.Ours != nil:
		// irqbalance-ui sends back the whole list when an admin bans one more CPU.
		now, added := cpusIn(s.Value), cpusIn(earlier.Ours[len(earlier.Ours)-1]).Minus(cpusIn(earlier.Original))
		if now.Contains(added) {
			return now.Minus(added).String()
		}
	case s.Kind == Affinity:
		// The kernel gives a new interrupt the online CPUs of the default affinity, if it can only those near the device.
		// A new interrupt can have the number of one that was freed since the last sync.
		device, _ := in.Machine.NUMANode(s.NUMANode)
		for _, within := range []mask.Set{device.CPUs, in.Machine.CPUs} {
			inherited := func(value string) bool { return cpusIn(value).Intersect(within).String() == s.Value }
			if slices.ContainsFunc(in.byDefault.Ours, inherited) {
				return cmp.Or(cpusIn(in.byDefault.Original).Intersect(within).String(), s.Value)
			}
		}
	}
	return s.Value
}

func (in *interrupts) goal(s *Setting, original string) goal {
	cpus := cpusIn(original)
	if s.Kind == Bans {
		g := goal{Want: cpus.Union(in.quiet).String(), For: in.quiet.Minus(cpus)}
		if max(len(g.Want), len(original)) > maxBans && !g.For.IsZero() {
			g.Want, g.Obstacle = original, "irqbalance cannot read so long a list of banned CPUs; "+
				"ban the CPUs that claims can get with IRQBALANCE_BANNED_CPULIST"
		}
		return g
	}
	if !cpus.Overlaps(in.quiet) {
		return goal{Want: original}
	}
	// An interrupt goes to no CPU that another claim holds or that isolcpus lists, unless there is no other.
	home, spare := in.home(s, cpus), in.Machine.CPUs.Minus(in.Held).Minus(in.Machine.Isolated)
	want := cmp.Or(
		cpus.Intersect(home).Intersect(spare), home.Intersect(spare), cpus.Intersect(spare), spare,
		in.Machine.CPUs.Minus(in.quiet), cpus,
	)
	return goal{Want: want.String(), For: cpus.Intersect(in.quiet)}
}

// home returns the CPUs of the NUMA node on which an interrupt should stay. That is its device's NUMA node, unless the
// device has none or the original affinity avoids it. Then it is every NUMA node of that affinity.
func (in *interrupts) home(s *Setting, affinity mask.Set) (cpus mask.Set) {
	for _, node := range in.Machine.NUMANodes {
		if !node.CPUs.Overlaps(affinity) {
			continue
		}
		if s.Kind == Affinity && node.ID == s.NUMANode {
			return node.CPUs
		}
		cpus = cpus.Union(node.CPUs)
	}
	return cpus
}
