package protection

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/placement"
)

// kernel models the hugepage pools of a node, counted in pages. It shares no arithmetic with the package.
type kernel struct {
	pools, host []int
	claims      []modelClaim
	pods        []*modelPod
}

type modelClaim struct {
	uid             string
	numaNode, pages int
	// used is what the holder has touched.
	used int
}

// modelPod is an ordinary pod or, if a claim has the same UID, the sidecar of that claim's holder.
type modelPod struct {
	uid     string
	request int
	mems    mask.Set
	used    []int
	// inFiles says that the pod's pages are in files that it has not mapped, so the kernel does not migrate them.
	inFiles bool
	// unmovable is what the daemon remembers about the pod.
	unmovable []plan.Kind
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

// free returns a pool's pages that no ordinary pod and no process of the host has touched.
func (k *kernel) free(id int) int {
	free := k.pools[id] - k.host[id]
	for _, pod := range k.pods {
		free -= pod.used[id]
	}
	return free
}

func (k *kernel) untouched(id int) int {
	untouched := k.free(id)
	for _, claim := range k.claims {
		if claim.numaNode == id {
			untouched -= claim.used
		}
	}
	return untouched
}

func (k *kernel) promised(id int) (pages int) {
	for _, claim := range k.claims {
		if claim.numaNode == id {
			pages += claim.pages
		}
	}
	return pages
}

// allocatable returns what the scheduler can still give to a pod's request. Holders repeat their claims in theirs.
func (k *kernel) allocatable() int {
	left := sum(k.pools)
	for id := range k.pools {
		left -= k.promised(id)
	}
	for _, pod := range k.pods {
		left -= pod.request
	}
	return left
}

// touch has a pod take as many of the wanted pages from a NUMA node as its limit, its cpuset and the pool allow.
func (k *kernel) touch(pod *modelPod, id, want int) {
	if pod.mems.Has(id) {
		pod.used[id] += min(want, pod.request-sum(pod.used), k.untouched(id))
	}
}

func (k *kernel) clone() *kernel {
	c := &kernel{pools: k.pools, host: slices.Clone(k.host), claims: slices.Clone(k.claims)}
	// The worst case for a claim is that its holder has freed its pages.
	for i := range c.claims {
		c.claims[i].used = 0
	}
	for _, pod := range k.pods {
		copied := *pod
		copied.used = slices.Clone(pod.used)
		c.pods = append(c.pods, &copied)
	}
	return c
}

// grab has every pod but one free its pages and take all that it can, from the given NUMA nodes first. Pages that a pod
// could not take again stay where they are.
func (k *kernel) grab(first mask.Set, except int) {
	for i, pod := range k.pods {
		for id := range k.pools {
			if i != except && (pod.mems.Has(id) || !first.Has(id)) {
				pod.used[id] = 0
			}
		}
	}
	for i, pod := range k.pods {
		for id := range first.All() {
			if i != except {
				k.touch(pod, id, pod.request)
			}
		}
	}
}

// scene has the package build a scene from what the daemon would read: the pools, the pods' specs and their cgroups.
func (k *kernel) scene() plan.Scene {
	const size = int64(pages)
	total, inUse := plan.ByNUMANode{}, plan.ByNUMANode{}
	for id, pool := range k.pools {
		total.Add(id, pages, int64(pool)*size)
		inUse.Add(id, pages, int64(pool-k.untouched(id))*size)
	}
	var readings []podReading
	addContainer := func(uid string, request int, claims ...corev1.ResourceClaim) *podReading {
		i := slices.IndexFunc(readings, func(r podReading) bool { return r.uid == uid })
		if i < 0 {
			facts := podFacts{uid: uid, spec: &corev1.Pod{}, limits: plan.Amounts{}}
			i, readings = len(readings), append(readings, podReading{podFacts: facts, isStarted: true, used: plan.ByNUMANode{}, usedByOthers: plan.ByNUMANode{}})
		}
		r, amount := &readings[i], resource.NewQuantity(int64(request)*size, resource.BinarySI)
		resources := corev1.ResourceRequirements{Claims: claims, Requests: corev1.ResourceList{"hugepages-2Mi": *amount}}
		r.spec.Spec.Containers = append(r.spec.Spec.Containers, corev1.Container{Resources: resources})
		r.limits[pages] += amount.Value()
		return r
	}
	s, src := scope{}, Sources{}
	for _, c := range k.claims {
		r := addContainer(c.uid, c.pages, corev1.ResourceClaim{Name: "numa"})
		r.spec.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "numa", ResourceClaimName: &c.uid}}
		r.records = []*placement.Record{{UID: c.uid, Name: c.uid, Shares: []placement.Share{share(c.numaNode, 0, 2*int64(c.pages))}}}
		r.used.Add(c.numaNode, pages, int64(c.used)*size)
		s.promises = append(s.promises, promisesOf(r.records[0])...)
	}
	src.Node.PodMems = map[string]mask.Set{}
	for _, p := range k.pods {
		r := addContainer(p.uid, p.request)
		for id, used := range p.used {
			r.used.Add(id, pages, int64(used)*size)
			r.usedByOthers.Add(id, pages, int64(used)*size)
		}
		src.Node.PodMems[p.uid] = p.mems
	}
	scene := s.assemble(src, total, inUse, readings).Scene
	for i := range scene.Pods {
		if pod, p := &scene.Pods[i], k.pod(scene.Pods[i].UID); p != nil {
			pod.Unmovable = p.unmovable
			p.unmovable = pod.LeftBehind()
			pod.Unmovable = p.unmovable
		}
	}
	return scene
}

// settle runs rounds as the daemon does, and migrates mapped pages as the kernel does. It reports whether a round came
// that changed nothing.
func (k *kernel) settle(widen bool) bool {
	for range 4 {
		changed := false
		for _, decided := range k.scene().Next(widen).Pods {
			if pod := k.pod(decided.UID); pod != nil {
				changed, pod.mems = changed || pod.mems != decided.Mems, decided.Mems
			}
		}
		for _, pod := range k.pods {
			for from := range k.pools {
				for to := range pod.mems.All() {
					if !pod.inFiles && !pod.mems.Has(from) {
						moved := min(pod.used[from], k.untouched(to))
						pod.used[from], pod.used[to] = pod.used[from]-moved, pod.used[to]+moved
					}
				}
			}
		}
		if widen = false; !changed {
			return true
		}
	}
	return false
}

func (k *kernel) addPod(r *rand.Rand, uid string, request int) {
	all := mask.Range(0, len(k.pools)-1)
	k.pods = append(k.pods, &modelPod{uid: uid, request: request, mems: all, used: make([]int, len(k.pools)), inFiles: r.IntN(2) == 0})
}

func (k *kernel) pod(uid string) *modelPod {
	if i := slices.IndexFunc(k.pods, func(p *modelPod) bool { return p.uid == uid }); i >= 0 {
		return k.pods[i]
	}
	return nil
}

func (k *kernel) end(uid string) {
	k.pods = slices.DeleteFunc(k.pods, func(p *modelPod) bool { return p.uid == uid })
	k.claims = slices.DeleteFunc(k.claims, func(c modelClaim) bool { return c.uid == uid })
}

// step has one thing happen that the scheduler and the kernel allow.
func (k *kernel) step(r *rand.Rand, uid string, withHost bool) {
	id, amount := r.IntN(len(k.pools)), 1+r.IntN(1+r.IntN(slices.Max(k.pools)*3/2))
	switch choice := r.IntN(11); {
	case choice < 3:
		offered := k.pools[id]
		if most, ok := k.scene().Offerable()[id][hugepage.Size2Mi]; ok {
			offered = int(most / int64(pages))
		}
		if amount <= offered-k.promised(id) && amount <= k.allocatable() {
			k.claims = append(k.claims, modelClaim{uid: uid, numaNode: id, pages: amount})
			if amount = 1 + amount/2; r.IntN(3) == 0 && amount <= k.allocatable() {
				k.addPod(r, uid, amount)
			}
		}
	case choice < 5 && amount <= k.allocatable():
		k.addPod(r, uid, amount)
	case choice < 7 && len(k.pods) > 0:
		k.touch(k.pods[r.IntN(len(k.pods))], id, amount)
	case choice == 7 && len(k.pods) > 0:
		k.end(k.pods[r.IntN(len(k.pods))].uid)
	case choice == 8 && len(k.claims) > 0:
		k.end(k.claims[r.IntN(len(k.claims))].uid)
	case choice == 10 && len(k.claims) > 0:
		claim := &k.claims[r.IntN(len(k.claims))]
		claim.used = min(amount, claim.pages, claim.used+k.untouched(claim.numaNode))
	case choice == 9 && withHost:
		k.host[id] = min(amount/4, k.host[id]+k.untouched(id))
	}
}

// hasWay reports whether the pods from the given one on can each be given one NUMA node with room for all of it.
func (k *kernel) hasWay(from int, room []int) bool {
	if from == len(k.pods) {
		return slices.Min(room) >= 0
	}
	for id := range room {
		room[id] -= k.pods[from].request
		found := room[id] >= 0 && k.hasWay(from+1, room)
		if room[id] += k.pods[from].request; found {
			return true
		}
	}
	return false
}

// check returns what is wrong with a settled node, or "".
func (k *kernel) check(withHost bool) string {
	degraded := k.scene().Shortfalls()
	for _, claim := range k.claims {
		worst := k.clone()
		worst.grab(mask.Of(claim.numaNode), -1)
		isShort := worst.free(claim.numaNode) < k.promised(claim.numaNode)
		isDegraded := slices.ContainsFunc(degraded, func(f plan.Shortfall) bool { return f.ClaimUID == claim.uid })
		if isShort != isDegraded {
			return fmt.Sprintf("the pages of claim %s can be taken: %t; it is Degraded: %t", claim.uid, isShort, isDegraded)
		}
	}
	room := slices.Clone(k.pools)
	for id := range room {
		room[id] -= k.host[id] + k.promised(id)
	}
	for i, pod := range k.pods {
		worst := k.clone()
		clear(worst.pods[i].used)
		worst.grab(pod.mems, i)
		left := 0
		for id := range pod.mems.All() {
			left += max(0, worst.free(id)-k.promised(id))
		}
		if left < pod.request && !withHost {
			return fmt.Sprintf("pod %s may get only %d of its %d pages", pod.uid, left, pod.request)
		}
		for id := range room {
			if !pod.mems.Has(id) || len(pod.unmovable) > 0 {
				room[id] -= pod.used[id]
			}
		}
	}
	if len(degraded) > 0 && k.hasWay(0, room) {
		return "a claim is Degraded although the pods fit around the promises"
	}
	return ""
}

func TestNoPromisedPageCanBeTakenUnlessTheClaimIsDegraded(t *testing.T) {
	var confined, degraded int
	for seed := range uint64(300) {
		r, withHost := rand.New(rand.NewPCG(seed, 0)), seed%3 == 0
		k := &kernel{}
		for range 1 + r.IntN(4) {
			k.pools, k.host = append(k.pools, 8*(1+r.IntN(8))), append(k.host, 0)
		}
		for step := range 40 {
			k.step(r, fmt.Sprint(step), withHost)
			fault := "the pods' NUMA nodes keep changing"
			if k.settle(r.IntN(5) == 0) {
				fault = k.check(withHost)
			}
			if fault != "" {
				t.Fatalf("seed %d, step %d: %s\npools %v, host %v, claims %v, pods %s", seed, step, fault, k.pools, k.host, k.claims, k.describePods())
			}
			degraded += min(1, len(k.scene().Shortfalls()))
			if slices.ContainsFunc(k.pods, func(p *modelPod) bool { return p.mems.Len() < len(k.pools) }) {
				confined++
			}
		}
	}
	if t.Logf("%d states had a confined pod, and %d a Degraded claim", confined, degraded); confined < 1000 || degraded < 100 {
		t.Error("the test has stopped reaching the hard cases")
	}
}

func (k *kernel) describePods() (text string) {
	for _, pod := range k.pods {
		text += fmt.Sprintf("{%s requests %d on %s, uses %v, in files: %t} ", pod.uid, pod.request, pod.mems, pod.used, pod.inFiles)
	}
	return text
}
