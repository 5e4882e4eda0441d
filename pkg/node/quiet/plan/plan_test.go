package plan

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

var (
	cpus = mask.MustParse
	move = grant.Tuning{MoveInterrupts: true}
)

// nodeWith returns a node with the NUMA nodes 0-3 and 4-7, whose cores have two neighbouring CPUs.
func nodeWith(requests ...Request) Node {
	node := Node{Requests: requests, Machine: &machine.Machine{
		CPUs: cpus("0-7"), Cores: []mask.Set{cpus("0-1"), cpus("2-3"), cpus("4-5"), cpus("6-7")},
		NUMANodes: []machine.NUMANode{{ID: 0, CPUs: cpus("0-3")}, {ID: 1, CPUs: cpus("4-7")}},
	}}
	for i := range requests {
		node.Held = node.Held.Union(requests[i].CPUs)
	}
	return node
}

func ask(list string, tuning grant.Tuning) Request { return Request{CPUs: cpus(list), Tuning: tuning} }

func latency(d time.Duration) grant.Tuning { return grant.Tuning{WakeLatency: &d} }

func irq(id, numaNode int, affinity string) Setting {
	return Setting{Kind: Affinity, Path: fmt.Sprint("/irq/", id), IRQ: id, NUMANode: numaNode, Value: affinity}
}

// kernel is a host whose settings take whatever is written, with what a daemon has stored about them.
type kernel struct {
	settings []Setting
	stored   desired.Overrides
}

// sync plans, and makes up to the given number of writes, as a daemon that is then killed. It returns the steps.
func (k *kernel) sync(node Node, writes int) (steps []Step) {
	steps, k.stored = For(node, slices.Clone(k.settings), k.stored)
	for i := range steps {
		if steps[i].Write && writes > 0 {
			k.at(steps[i].Path).Value, writes = steps[i].Want, writes-1
			steps[i].MarkWritten(k.stored)
		}
	}
	return steps
}

// settle syncs until all is read back, which takes irqbalance one more write. It returns the first steps.
func (k *kernel) settle(node Node) []Step {
	steps := k.sync(node, len(k.settings))
	k.sync(node, len(k.settings))
	k.sync(node, 0)
	return steps
}

func (k *kernel) at(path string) *Setting {
	return &k.settings[slices.IndexFunc(k.settings, func(s Setting) bool { return s.Path == path })]
}

func (k *kernel) check(t *testing.T, path, want string) {
	t.Helper()
	if got := k.at(path).Value; got != want {
		t.Errorf("%s is %q, want %q", path, got, want)
	}
}

func TestInterruptsLeaveQuietCPUs(t *testing.T) {
	for _, test := range []struct {
		name                   string
		numaNode               int
		was, quiet, held, want string
		isolated               string
	}{
		{name: "one that is elsewhere stays", numaNode: 0, was: "1,7", quiet: "2-3", held: "7", want: "1,7"},
		{name: "one without a device's node keeps its other CPUs", numaNode: -1, was: "0-7", quiet: "4-5", want: "0-3,6-7"},
		{name: "one that may be anywhere stays near its device", numaNode: 1, was: "0-7", quiet: "4-5", want: "6-7"},
		{name: "one on a single CPU stays on its NUMA node", numaNode: -1, was: "5", quiet: "4-5", want: "6-7"},
		{name: "one that was put away from its device stays away", numaNode: 0, was: "5", quiet: "4-5", want: "6-7"},
		{name: "it avoids another claim's CPUs", numaNode: 1, was: "4-7", quiet: "4-5", held: "6", want: "7"},
		{name: "it avoids isolcpus", numaNode: 1, was: "5", quiet: "4-5", isolated: "7", want: "6"},
		{name: "it leaves a NUMA node that is all held", numaNode: 1, was: "5", quiet: "4-5", held: "6-7", want: "0-3"},
		{name: "and then keeps to the CPUs that it had", numaNode: 1, was: "1,5", quiet: "4-7", want: "1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := nodeWith(ask(test.quiet, move))
			node.Held, node.Machine.Isolated = node.Held.Union(cpus(test.held)), cpus(test.isolated)
			k := kernel{settings: []Setting{irq(1, test.numaNode, test.was)}}
			k.settle(node)
			k.check(t, "/irq/1", test.want)
			k.settle(nodeWith())
			k.check(t, "/irq/1", test.was)
		})
	}
}

func TestPowerSettingsChangeOnlyForTheClaimsOwnCPUs(t *testing.T) {
	performance, powersave := grant.Tuning{Governor: "performance"}, grant.Tuning{Governor: "powersave"}
	for _, test := range []struct {
		name                     string
		kind                     Kind
		on, was, want, obstacled string
		requests                 []Request
	}{
		{"0s forbids idle states", WakeLatency, "2", "0", "n/a", "", []Request{ask("2-3", latency(0))}},
		{"less than a microsecond is not the 0 of no limit", WakeLatency, "2", "0", "n/a", "", []Request{ask("2-3", latency(500))}},
		{"a limit", WakeLatency, "2", "100", "20", "", []Request{ask("2-3", latency(20*time.Microsecond))}},
		{"the admin's lower limit stays", WakeLatency, "2", "5", "5", "", []Request{ask("2-3", latency(20*time.Microsecond))}},
		{"the admin's n/a stays", WakeLatency, "2", "n/a", "n/a", "", []Request{ask("2", latency(20*time.Microsecond))}},
		{"another CPU", WakeLatency, "4", "0", "0", "", []Request{ask("2-3", latency(0))}},
		{"half a core", WakeLatency, "2", "0", "0", "2", []Request{ask("2", latency(0))}},
		{"a core of two claims that agree", WakeLatency, "2", "0", "n/a", "", []Request{ask("2", latency(0)), ask("3", latency(0))}},
		{"a whole policy", Governor, "2-3", "schedutil", "performance", "", []Request{ask("2-5", performance)}},
		{"part of a policy", Governor, "0-3", "schedutil", "schedutil", "2-3", []Request{ask("2-5", performance)}},
		{"part of a policy that is right already", Governor, "0-3", "performance", "performance", "", []Request{ask("2-5", performance)}},
		{"claims that disagree", Governor, "2-3", "schedutil", "schedutil", "2-3", []Request{ask("2", performance), ask("3", powersave)}},
	} {
		t.Run(test.name, func(t *testing.T) {
			k := kernel{settings: []Setting{{Kind: test.kind, Path: "/file", CPUs: cpus(test.on), Value: test.was}}}
			var obstacled mask.Set
			for _, step := range k.settle(nodeWith(test.requests...)) {
				if step.Obstacle != "" {
					obstacled = step.For
				}
			}
			k.check(t, "/file", test.want)
			if obstacled.String() != test.obstacled {
				t.Errorf("there is an obstacle for CPUs %q, want %q", obstacled, test.obstacled)
			}
		})
	}
}

func TestNewInterruptGetsTheOriginalDefaultInTheEnd(t *testing.T) {
	node := nodeWith(ask("4-5", move))
	k := kernel{settings: []Setting{{Kind: DefaultAffinity, Path: "/default", Value: "0-7"}, irq(1, -1, "0-3,6-7"), irq(5, -1, "1")}}
	k.settle(node)
	k.settings = append(k.settings, irq(2, -1, "0-3,6-7"), irq(3, 1, "6-7"), irq(4, 1, "4"))
	k.at("/irq/5").Value = "0-3,6-7" // freed, and set up again
	k.settle(node)
	k.check(t, "/irq/4", "6-7")
	k.settle(nodeWith())
	for path, want := range map[string]string{"/irq/1": "0-3,6-7", "/irq/2": "0-7", "/irq/3": "4-7", "/irq/4": "4", "/irq/5": "0-7"} {
		k.check(t, path, want)
	}
}

func TestAdminsChangeIsKept(t *testing.T) {
	for _, test := range []struct {
		name                   string
		kind                   Kind
		was, admins, held, end string
		drifts                 bool
	}{
		{"an affinity that the claim can have", Affinity, "0-7", "1", "1", "1", false},
		{"an affinity on the claim's CPUs", Affinity, "0-7", "5-6", "6", "5-6", true},
		{"one more ban, added to the driver's", Bans, "0", "0,4-5,7", "0,4-5,7", "0,7", false},
		{"bans that replace the driver's", Bans, "0", "7", "4-5,7", "7", true},
		{"a governor", Governor, "schedutil", "powersave", "performance", "powersave", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			node := nodeWith(ask("4-5", grant.Tuning{MoveInterrupts: true, Governor: "performance"}))
			k := kernel{settings: []Setting{{Kind: test.kind, Path: "/file", NUMANode: -1, CPUs: cpus("4-5"), Value: test.was}}}
			k.settle(node)
			k.at("/file").Value = test.admins
			if drifts := slices.ContainsFunc(k.settle(node), func(s Step) bool { return s.Drifted }); drifts != test.drifts {
				t.Errorf("drift is %t, want %t", drifts, test.drifts)
			}
			k.check(t, "/file", test.held)
			k.settle(nodeWith())
			k.check(t, "/file", test.end)
		})
	}
}

func TestBansAreTakenBackBeforeIrqbalanceReportsThem(t *testing.T) {
	k := kernel{settings: []Setting{{Kind: Bans, Path: "/socket", Value: "0"}}}
	k.sync(nodeWith(ask("4-5", move)), 0)
	for range 2 { // The first write is lost.
		if steps := k.sync(nodeWith(), 0); len(steps) != 1 || !steps[0].Write || steps[0].Want != "0" {
			t.Errorf("got the steps %+v, want one that writes 0", steps)
		}
	}
}

func TestBansThatIrqbalanceWouldCutOffAreNotSent(t *testing.T) {
	var scattered mask.Set
	for cpu := 2; cpu < 400; cpu += 2 {
		scattered.Add(cpu)
	}
	k := kernel{settings: []Setting{{Kind: Bans, Path: "/socket", Value: "0"}}}
	if steps := k.settle(nodeWith(Request{CPUs: scattered, Tuning: move})); len(steps) != 1 || steps[0].Obstacle == "" {
		t.Errorf("got %d steps, want one with an obstacle", len(steps))
	}
	k.check(t, "/socket", "0")
}

func TestManagedInterruptHasNothingToRestore(t *testing.T) {
	node := nodeWith(ask("4-5", move))
	k := kernel{settings: []Setting{{Kind: DefaultAffinity, Path: "/default", Value: "0-7"}}}
	k.settle(node)
	// The affinity of this new queue happens to be what it would have inherited.
	k.settings = append(k.settings, irq(1, 1, "6-7"))
	k.settle(node)
	steps := k.sync(nodeWith(), 1)
	steps[1].MarkManaged(k.stored)
	if steps := k.sync(nodeWith(), 0); len(steps)+len(k.stored) > 0 {
		t.Errorf("%d steps and the overrides %v are left", len(steps), k.stored)
	}
}

func TestOriginalsOutlastUnreadableSettings(t *testing.T) {
	node := nodeWith(ask("4-5", move))
	k := kernel{settings: []Setting{irq(1, -1, "4")}}
	k.settle(node)
	readable := k.settings
	k.settings = []Setting{{Kind: DefaultAffinity, Path: "/irq", Err: errors.New("no access")}}
	if steps := k.settle(nodeWith()); len(steps) != 1 || !strings.Contains(steps[0].Obstacle, "no access") {
		t.Errorf("got the steps %+v, want one with the error", steps)
	}
	k.settings = readable
	k.settle(nodeWith())
	k.check(t, "/irq/1", "4")
}

func TestAnyOrderOfClaimsAndCrashesRestoresEverything(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		k := kernel{settings: []Setting{{Kind: Bans, Path: "/socket", Value: "1"}, {Kind: DefaultAffinity, Path: "/default", Value: "0-7"}}}
		for id := range 8 {
			k.settings = append(k.settings,
				irq(id, random.IntN(3)-1, mask.Range(id, id+random.IntN(8-id)).String()),
				Setting{Kind: WakeLatency, Path: fmt.Sprint("/latency/", id), CPUs: mask.Of(id), Value: "0"})
		}
		before, claims := slices.Clone(k.settings), map[int]Request{}
		for range 12 {
			if core := 1 + random.IntN(3); claims[core].CPUs.IsZero() {
				claims[core] = Request{CPUs: mask.Of(2*core, 2*core+1), MoveInterrupts: true, WakeLatency: new(time.Duration(0))}
			} else {
				delete(claims, core)
			}
			node := nodeWith(slices.Collect(maps.Values(claims))...)
			if k.sync(node, random.IntN(len(k.settings))); random.IntN(2) == 0 {
				continue
			}
			k.settle(node)
			for _, s := range k.settings {
				onQuiet := (s.Kind == Affinity || s.Kind == DefaultAffinity) && cpus(s.Value).Overlaps(node.Held)
				wrongBans := s.Kind == Bans && cpus(s.Value) != node.Held.Union(mask.Of(1))
				if onQuiet || wrongBans || s.Kind == WakeLatency && (s.Value == "n/a") != node.Held.Contains(s.CPUs) {
					t.Fatalf("seed %d: %s is %q while CPUs %q are quiet", seed, s.Path, s.Value, node.Held)
				}
			}
		}
		if k.settle(nodeWith()); !slices.Equal(k.settings, before) || len(k.stored) > 0 {
			t.Fatalf("seed %d: not everything is restored; the overrides are %v", seed, k.stored)
		}
	}
}
