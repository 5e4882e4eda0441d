package protection

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	mi    = 1 << 20
	pages = plan.Kind(hugepage.Size2Mi)
)

func share(numaNode int, memoryMi, pagesMi int64) placement.Share {
	held := grant.Resources{Mems: mask.Of(numaNode), Memory: memoryMi * mi}
	if pagesMi > 0 {
		held.Hugepages = hugepage.Amounts{hugepage.Size2Mi: pagesMi * mi}
	}
	return placement.Share{Request: "main", Resources: held}
}

func TestDemand(t *testing.T) {
	const (
		holder  = "{resources: {claims: [{name: c}], requests: {memory: 100Mi, hugepages-2Mi: 32Mi}}}"
		sidecar = "{resources: {requests: {memory: 10Mi, hugepages-2Mi: 4Mi}}}"
	)
	one := []placement.Share{share(0, 100, 32)}
	for _, test := range []struct {
		name, spec string
		shares     []placement.Share
		// hugetlbMi is the limit of the pod's cgroup. Its memory limit is 500Mi.
		hugetlbMi     int64
		isGuaranteed  bool
		lastUnclaimed hugepage.Amounts
		// want has memory/hugepages in MiB, and the pod's unclaimed hugepages if they are known.
		want string
	}{
		{name: "an ordinary pod", spec: "containers: [" + sidecar + "]", hugetlbMi: 4, want: "request 10/4, limit 500, bound 0/0"},
		{name: "whose hugetlb limit a resize has zeroed", spec: "containers: [" + sidecar + "]", want: "request 10/4, limit 500, bound 0/0"},
		{name: "a pod that is not in the API", hugetlbMi: 4, want: "request 0/4, limit 500, bound 0/0"},
		{name: "a Guaranteed one", isGuaranteed: true, want: "request 500/0, limit 500, bound 0/0"},
		{name: "a holder that is not in the API", shares: one, hugetlbMi: 64, want: "request 0/32, limit 400, bound 0/32"},
		{
			name: "a holder that was in the API before a restart", shares: one, hugetlbMi: 36, lastUnclaimed: hugepage.Amounts{hugepage.Size2Mi: 4 * mi},
			want: "request 0/4, limit 400, bound 0/0, unclaimed 4",
		},
		{name: "a holder that repeats its claim", spec: "containers: [" + holder + "]", shares: one, want: "request 0/0, limit 0, bound 0/0, unclaimed 0"},
		{name: "with a sidecar", spec: "containers: [" + holder + "," + sidecar + "]", shares: one, want: "request 10/4, limit 400, bound 0/0, unclaimed 4"},
		{
			name: "two holders can take the pages of a sidecar", spec: "containers: [" + holder + "," + holder + "," + sidecar + "]",
			shares: []placement.Share{share(0, 200, 32)}, want: "request 10/4, limit 300, bound 0/4, unclaimed 4",
		},
		{
			name: "an init container runs beside the sidecars before it", shares: one,
			spec: "containers: [" + holder + "], initContainers: [{restartPolicy: Always, " + sidecar[1:] + "," + sidecar + "]",
			want: "request 10/8, limit 400, bound 0/0, unclaimed 8, credit 4",
		},
		{
			name: "a container without a request can fill a volume", shares: one, want: "request 0/32, limit 400, bound 0/0, unclaimed 32, credit 32",
			spec: "containers: [" + holder + ", {volumeMounts: [{name: v}]}], volumes: [{name: v, emptyDir: {medium: HugePages-2Mi}}]",
		},
		{
			name: "or use what the pod requests as a whole", shares: one, want: "request 50/40, limit 400, bound 0/0, unclaimed 40, credit 32",
			spec: "resources: {requests: {memory: 150Mi, hugepages-2Mi: 40Mi}}, containers: [" + holder + ", {}]",
		},
		{name: "a claim of memory binds the pages of the spec", spec: "containers: [" + holder + "]", shares: []placement.Share{share(0, 100, 0)}, want: "request 0/0, limit 0, bound 0/32"},
		{name: "and one of pages its memory", spec: "containers: [" + holder + "]", shares: []placement.Share{share(0, 0, 32)}, want: "request 0/0, limit 0, bound 100/0, unclaimed 0"},
		{
			name: "a claim that spans NUMA nodes can take all its pages from one", spec: "containers: [" + holder + "]",
			shares: []placement.Share{share(0, 50, 16), share(1, 50, 16)}, want: "request 0/0, limit 0, bound 0/16, unclaimed 0",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := podFacts{limits: plan.Amounts{plan.Memory: 500 * mi, pages: test.hugetlbMi * mi}, isGuaranteed: test.isGuaranteed, lastUnclaimed: test.lastUnclaimed}
			if test.spec != "" {
				f.spec = &corev1.Pod{}
				if err := yaml.UnmarshalStrict([]byte("{resourceClaims: [{name: c, resourceClaimName: claim}], "+test.spec+"}"), &f.spec.Spec); err != nil {
					t.Fatal(err)
				}
			}
			if test.shares != nil {
				f.records = []*placement.Record{{UID: "1", Name: "claim", Shares: test.shares}}
			}
			pod, unclaimed := f.demand()
			got := fmt.Sprintf("request %d/%d, limit %d, bound %d/%d", pod.Request[plan.Memory]/mi, pod.Request[pages]/mi,
				pod.Limit/mi, pod.Bound[0][plan.Memory]/mi, pod.Bound[0][pages]/mi)
			if unclaimed != nil {
				got += fmt.Sprint(", unclaimed ", unclaimed[hugepage.Size2Mi]/mi)
			}
			if credit := pod.Credit[0][pages]; credit > 0 {
				got += fmt.Sprint(", credit ", credit/mi)
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestMirrorPodStandsForItsStaticPodAndForNoOther(t *testing.T) {
	pod := func(uid types.UID, mirrors string) *corev1.Pod {
		return &corev1.Pod{UID: uid, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: mirrors}}
	}
	byUID := ByCgroupUID([]*corev1.Pod{pod("a", ""), pod("b", "a"), pod("c", "static")})
	if byUID["a"].UID != "a" || byUID["static"].UID != "c" {
		t.Errorf("got pod %s for a, and %s for the static pod", byUID["a"].UID, byUID["static"].UID)
	}
}
