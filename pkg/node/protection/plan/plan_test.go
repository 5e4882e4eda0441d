package plan

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
)

const (
	mi    = 1 << 20
	pages = Kind(hugepage.Size2Mi)
)

// sceneOf returns a scene of NUMA nodes that each have 3000Mi of memory and 256Mi of hugepages. Pods that are given no
// NUMA nodes have them all, and pods that are given no limit have their request.
func sceneOf(numaNodes int, promises []Promise, pods ...Pod) Scene {
	s := Scene{Total: ByNUMANode{}, Host: ByNUMANode{}, Promises: promises, Pods: pods}
	for id := range numaNodes {
		s.Total[id] = Amounts{Memory: 3000 * mi, pages: 256 * mi}
	}
	for i := range s.Pods {
		pod := &s.Pods[i]
		if pod.UID, pod.Name = fmt.Sprint(i), fmt.Sprint("ns/", i); pod.Mems.IsZero() {
			pod.Mems = s.All()
		}
		pod.Limit = max(pod.Limit, pod.Request[Memory])
	}
	return s
}

func amounts(memoryMi, pagesMi int64) Amounts {
	return Amounts{Memory: memoryMi * mi, pages: pagesMi * mi}
}

func promise(numaNode int, memoryMi, pagesMi int64) Promise {
	return Promise{ClaimUID: fmt.Sprint("claim", numaNode), NUMANode: numaNode, Amounts: amounts(memoryMi, pagesMi)}
}

func requesting(memoryMi, pagesMi int64) Pod { return Pod{Request: amounts(memoryMi, pagesMi)} }

func (p Pod) using(numaNode int, memoryMi, pagesMi int64) Pod {
	p.Used = ByNUMANode{numaNode: amounts(memoryMi, pagesMi)}
	return p
}

func (p Pod) on(ids ...int) Pod {
	p.Mems = mask.Of(ids...)
	return p
}

// outcome returns each pod's NUMA nodes, and then the promises that are at risk.
func outcome(s Scene) string {
	var words []string
	for i := range s.Pods {
		words = append(words, s.Pods[i].Mems.String())
	}
	for _, f := range s.Shortfalls() {
		words = append(words, fmt.Sprintf("%s:%s:%dMi", f.ClaimUID, f.Kind, f.AtRisk()/mi))
	}
	return strings.Join(words, " ")
}

func TestNext(t *testing.T) {
	unlimited := Pod{Limit: math.MaxInt64}.using(0, 10, 0)
	pinned := requesting(100, 50)
	pinned.Local = mask.Of(0)
	spanning := Pod{Claims: []string{"claim0"}, Bound: ByNUMANode{0: amounts(0, 200)}}
	crowded := func(s Scene) Scene {
		s.Host[0] = amounts(1500, 100)
		return s
	}
	for _, test := range []struct {
		name  string
		scene Scene
		widen bool
		want  string
	}{
		{name: "without promises nobody is confined", scene: sceneOf(2, nil, requesting(5000, 500)), want: "0-1"},
		{name: "a pod that fits beside the promise stays", scene: sceneOf(2, []Promise{promise(0, 2000, 200)}, requesting(500, 56)), want: "0-1"},
		{name: "untouched hugepages count", scene: sceneOf(2, []Promise{promise(0, 0, 200)}, requesting(10, 256)), want: "1"},
		{name: "untouched memory counts, in a pod with hugepages too", scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, requesting(1900, 256)), want: "1"},
		{name: "a pod without hugepages is not moved for them", scene: sceneOf(2, []Promise{promise(0, 0, 256)}, requesting(10, 256), requesting(900, 0)), want: "1 0-1"},
		{name: "a pod keeps every NUMA node without a promise", scene: sceneOf(4, []Promise{promise(1, 0, 200)}, requesting(10, 600)), want: "0,2-3"},
		{
			name:  "pods are divided between NUMA nodes that all have promises",
			scene: sceneOf(2, []Promise{promise(0, 0, 128), promise(1, 0, 128)}, requesting(10, 128).using(1, 5, 0), requesting(10, 128)), want: "1 0",
		},
		{
			name:  "a pod leaves a NUMA node on which another depends",
			scene: sceneOf(2, []Promise{promise(0, 0, 200)}, requesting(10, 256), requesting(10, 56)), want: "1 0",
		},
		{
			name:  "the pod with the fewest pages is the one to move",
			scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, requesting(600, 0).using(0, 20, 0), requesting(600, 0).using(0, 500, 0)), want: "1 0-1",
		},
		{
			name:  "a pod stays near its exclusive CPUs",
			scene: sceneOf(2, []Promise{promise(0, 0, 200)}, requesting(100, 50).using(0, 90, 0), pinned), want: "1 0-1",
		},
		{name: "a small promise moves no pod without a limit", scene: sceneOf(2, []Promise{promise(0, 500, 0)}, unlimited), want: "0-1"},
		{name: "a large one does", scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, unlimited, requesting(100, 0)), want: "1 0-1"},
		{name: "unless no NUMA node is safer", scene: sceneOf(2, []Promise{promise(0, 2000, 0), promise(1, 2000, 0)}, unlimited), want: "0-1"},
		{name: "or the other leaves it little room to grow", scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, unlimited, requesting(2300, 0).on(1)), want: "0-1 1"},
		{
			name:  "use that is spread over NUMA nodes moves nobody while it fits",
			scene: sceneOf(2, []Promise{promise(0, 100, 0), promise(1, 100, 0)}, Pod{Used: ByNUMANode{0: amounts(2000, 0), 1: amounts(2000, 0)}}), want: "0-1",
		},
		{
			name:  "a confined pod that outgrows its NUMA node gets the others back",
			scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, requesting(100, 0).on(1).using(1, 2000, 0), requesting(2000, 0).on(1)),
			want:  "0-1 0-1 claim0:memory:1100Mi",
		},
		{name: "hugepages that fit only across NUMA nodes", scene: sceneOf(2, []Promise{promise(0, 0, 200)}, requesting(10, 300)), want: "0-1 claim0:hugepages-2Mi:200Mi"},
		{
			name:  "memory that does not fit costs nobody hugepages",
			scene: sceneOf(2, []Promise{promise(0, 2000, 200)}, requesting(10, 256), requesting(3500, 0)), want: "1 0-1 claim0:memory:2000Mi",
		},
		{
			name:  "only as many promises are given up as must be",
			scene: sceneOf(3, []Promise{promise(0, 0, 200), promise(1, 0, 100)}, requesting(10, 400)), want: "1-2 claim1:hugepages-2Mi:100Mi",
		},
		{name: "the host has taken both kinds", scene: crowded(sceneOf(2, []Promise{promise(0, 2000, 200)})), want: "claim0:memory:500Mi claim0:hugepages-2Mi:44Mi"},
		{
			name:  "pages that did not follow their pod",
			scene: sceneOf(2, []Promise{promise(0, 0, 200)}, requesting(10, 100).on(1).using(0, 0, 100)), want: "1 claim0:hugepages-2Mi:44Mi",
		},
		{
			name:  "a holder that can exceed its claim is a risk only to others",
			scene: sceneOf(1, []Promise{promise(0, 0, 100), {ClaimUID: "other", Amounts: amounts(0, 100)}}, spanning), want: "0 other:hugepages-2Mi:144Mi",
		},
		{
			name:  "a sidecar that can only take its own pod's pages is no risk",
			scene: sceneOf(2, []Promise{promise(0, 0, 200)}, Pod{Request: amounts(10, 200), Credit: ByNUMANode{0: amounts(0, 200)}}), want: "0-1",
		},
		{name: "a pod stays confined after the claim has ended", scene: sceneOf(2, nil, requesting(10, 256).on(1)), want: "1"},
		{name: "until it is time to widen", scene: sceneOf(2, nil, requesting(10, 256).on(1)), widen: true, want: "0-1"},
		{name: "widening needs more room than staying", scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, requesting(850, 0).on(1)), widen: true, want: "1"},
		{name: "and happens once there is that room", scene: sceneOf(2, []Promise{promise(0, 2000, 0)}, requesting(700, 0).on(1)), widen: true, want: "0-1"},
	} {
		t.Run(test.name, func(t *testing.T) {
			next := test.scene.Next(test.widen)
			if got := outcome(next); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if again := outcome(next.Next(false)); again != test.want {
				t.Errorf("the next round changes it to %q", again)
			}
		})
	}
}

func TestShortfallSaysWhoHasTheRest(t *testing.T) {
	s := sceneOf(1, []Promise{promise(0, 0, 200)},
		requesting(0, 2), requesting(0, 64).using(0, 0, 32), requesting(0, 8).using(0, 0, 8), requesting(0, 4), requesting(0, 6))
	s.Host[0] = amounts(0, 20)
	f := s.Shortfalls()[0]
	want := "48Mi of the 200Mi of hugepages-2Mi that claims hold on NUMA node 0 may be missing when it is touched: " +
		"the NUMA node has 256Mi, processes outside pods use 20Mi, pod ns/1 uses 32Mi and may take 64Mi, pod ns/2 uses 8Mi, " +
		"pod ns/4 uses 0 and may take 6Mi, 2 more pods may take 6Mi"
	if f.String() != want || f.Missing() != 4*mi {
		t.Errorf("got %q with %d bytes missing, want %q with 4Mi", f, f.Missing(), want)
	}
}

func TestOfferable(t *testing.T) {
	s := sceneOf(4, []Promise{promise(2, 0, 200)}, requesting(10, 100).using(0, 5, 30), requesting(10, 100).on(1).using(1, 0, 2),
		Pod{Bound: ByNUMANode{1: amounts(0, 6)}}, Pod{Bound: ByNUMANode{1: amounts(0, 8), 3: amounts(0, 8)}})
	s.Host[0], s.Host[2] = amounts(500, 6), amounts(0, 100)
	want := map[int]hugepage.Amounts{0: {hugepage.Size2Mi: 220 * mi}, 1: {hugepage.Size2Mi: 150 * mi}, 2: {hugepage.Size2Mi: 200 * mi}}
	if got := s.Offerable(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNewcomerThatFitsTheLeewayMovesNoPod(t *testing.T) {
	var fitted, moved int
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		s := sceneOf(2+r.IntN(2), nil)
		leeway := s.Leeway()
		for step := range 12 {
			var n Newcomer
			if id, bytes := r.IntN(len(s.Total)), r.Int64N(600)*mi; r.IntN(2) == 0 {
				n.Promised, s.Promises = map[int]int64{id: bytes}, append(s.Promises, Promise{NUMANode: id, Amounts: Amounts{Memory: bytes}})
			} else {
				n.Request, n.Limit = bytes, []int64{bytes, 2 * bytes, math.MaxInt64}[r.IntN(3)]
				s.Pods = append(s.Pods, Pod{UID: fmt.Sprint(step), Mems: s.All(), Request: Amounts{Memory: bytes}, Limit: n.Limit})
			}
			next := s.Next(false)
			switch fits, same := leeway.Take(n), reflect.DeepEqual(next.Pods, s.Pods); {
			case fits && !same:
				t.Fatalf("seed %d, step %d: the newcomer fits, and %q becomes %q", seed, step, outcome(s), outcome(next))
			case fits:
				fitted++
				continue
			case !same:
				moved++
			}
			for range 3 {
				s = s.Next(false)
			}
			leeway = s.Leeway()
		}
	}
	if fitted < 500 || moved < 200 {
		t.Errorf("only %d newcomers fitted, and %d moved a pod", fitted, moved)
	}
}

func TestPagesOnTheirWayMoveNobodyElse(t *testing.T) {
	s := sceneOf(2, []Promise{promise(0, 2000, 0)}, requesting(1500, 0).on(1).using(0, 1500, 0), requesting(400, 0).using(0, 400, 0))
	if got, want := outcome(s.Next(false)), "1 1 claim0:memory:500Mi"; got != want {
		t.Errorf("with pages that are left behind: got %q, want %q", got, want)
	}
	s.Pods[0].FinishMove(s.All())
	if got, want := outcome(s.Next(false)), "1 0-1"; got != want {
		t.Errorf("with pages that are migrating: got %q, want %q", got, want)
	}
}
