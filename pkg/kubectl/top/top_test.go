package top

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/slices"
)

// clusterOf returns a snapshot with the nodes n0, n1, ... and the slices that the driver would publish for them.
func clusterOf(t *testing.T, nodes int, spec synthetic.Spec, cfg v1alpha1.NodeConfig) (c snapshot.Cluster) {
	t.Helper()
	offer, err := offer.Compute(spec.Machine(), cfg, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	for i := range nodes {
		name := fmt.Sprint("n", i)
		c.Nodes = append(c.Nodes, &corev1.Node{Name: name})
		c.Slices = append(c.Slices, slices.List(name, offer).Items...)
	}
	return c
}

// claimOf returns a claim that is allocated CPUs of the node n0. With a status in JSON, the claim counts as prepared.
func claimOf(name, cpus, status string) *resourceapi.ResourceClaim {
	claim := &resourceapi.ResourceClaim{Namespace: "shop", Name: name}
	claim.Status.ReservedFor = []resourceapi.ResourceClaimConsumerReference{{Resource: "pods", Name: name}}
	claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{{
		Request: "main", Driver: v1alpha1.DriverName, Pool: "n0", Device: "numa0",
		ConsumedCapacity: map[resourceapi.QualifiedName]resource.Quantity{v1alpha1.CapacityCPU: resource.MustParse(cpus)},
	}}}}
	if status != "" {
		claim.Status.Devices = []resourceapi.AllocatedDeviceStatus{{Driver: v1alpha1.DriverName, Pool: "n0", Device: "numa0", Data: &runtime.RawExtension{Raw: []byte(status)}}}
	}
	return claim
}

func TestPicture(t *testing.T) {
	small := synthetic.Spec{Cores: 4, Threads: 2, CoresPerL3: 2}
	for name, test := range map[string]struct {
		spec         synthetic.Spec
		config       v1alpha1.NodeConfig
		claim        *resourceapi.ResourceClaim
		edit         func(*snapshot.Cluster)
		style        Style
		want, absent string
	}{
		"a claim is drawn on its cores":    {spec: small, claim: claimOf("db", "3", `{"cpus": "1-2,5"}`), want: "L3 0-1,4-5  ## AA\n     L3 2-3,6-7  A. ..\n"},
		"an unprepared claim counts":       {spec: small, claim: claimOf("db", "4", ""), want: "cpu 2/6", absent: "AA"},
		"nothing is less than free":        {spec: small, claim: claimOf("db", "9", ""), want: "cpu 0/6"},
		"a garbled status holds no CPU":    {spec: small, claim: claimOf("db", "2", `{"cpus": "x"}`), want: "## ..\n"},
		"devices of caches are summed":     {spec: small, config: v1alpha1.NodeConfig{L3Devices: true}, want: "cpu 6/6"},
		"other tiers have their own lines": {spec: synthetic.Spec{Cores: 4, Isolated: mask.Of(3)}, want: "isolated (3)  free: cpu 1/1"},
		"colour marks a claim":             {spec: small, claim: claimOf("db", "1", `{"cpus": "1"}`), style: Style{Color: true}, want: "\x1b[32mA\x1b[0m"},
		"a status cannot steer the terminal": {
			spec: small, claim: claimOf("db", "1", `{"cpus": "\u001b[1m", "owner": "\u001b[2J", "mems": "\u001b", "warnings": [{"reason": "\u001b"}]}`),
			style: Style{Wide: true}, want: `shop/\x1b[2J`, absent: "\x1b",
		},
		"an older driver gives amounts only": {
			spec: small, want: "cpu 6/6", absent: "L3",
			edit: func(c *snapshot.Cluster) { delete(c.Slices[0].Spec.Devices[0].Attributes, v1alpha1.AttributeCPUMap) },
		},
		"CPUs that are not listed are not called reserved": {
			spec: small, want: "cpu 6/6", absent: "#",
			edit: func(c *snapshot.Cluster) { delete(c.Slices[0].Spec.Devices[0].Attributes, v1alpha1.AttributeCPUList) },
		},
		"an old generation is left out": {
			spec: small, want: "cpu 6/6",
			edit: func(c *snapshot.Cluster) {
				c.Slices = append(c.Slices, c.Slices[0].DeepCopy())
				c.Slices[1].Spec.Pool.Generation++
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := clusterOf(t, 1, test.spec, test.config)
			if test.claim != nil {
				cluster.Claims = append(cluster.Claims, test.claim)
			}
			if test.edit != nil {
				test.edit(&cluster)
			}
			if got := New(cluster).Picture(test.style); !strings.Contains(got, test.want) || test.absent != "" && strings.Contains(got, test.absent) {
				t.Errorf("want %q and no %q in:\n%s", test.want, test.absent, got)
			}
		})
	}
}

func TestPictureOf768CPUsFitsAScreen(t *testing.T) {
	for _, coresPerL3 := range []int{8, 192} {
		cluster := clusterOf(t, 1, synthetic.Spec{Sockets: 2, Cores: 192, Threads: 2, CoresPerL3: coresPerL3}, v1alpha1.NodeConfig{})
		picture := New(cluster).Picture(Style{})
		if free, lines := strings.Count(picture, " .."), strings.Count(picture, "\n"); free != 383 || lines > 55 {
			t.Errorf("got %d free cores in %d lines:\n%s", free, lines, picture)
		}
		for line := range strings.Lines(picture) {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("too wide: %s", line)
			}
		}
	}
}

func TestSummaryHasALineForEachOf1000Nodes(t *testing.T) {
	cluster := clusterOf(t, 1000, synthetic.Spec{Sockets: 2, Cores: 4, Threads: 2}, v1alpha1.NodeConfig{})
	cluster.Claims = append(cluster.Claims, claimOf("db", "4", ""))
	lines := strings.Split(strings.TrimSpace(New(cluster).Summary(Style{Wide: true})), "\n")
	first := strings.Join(strings.Fields(lines[1]), " ")
	if len(lines) != 1001 || !strings.HasPrefix(first, "n0 2 10/14 8 ") || !strings.HasSuffix(first, "1 (1 not prepared) 2,8 - -") {
		t.Errorf("got %d lines, and for the first node %q", len(lines), first)
	}
}
