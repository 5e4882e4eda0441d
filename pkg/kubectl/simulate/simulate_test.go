package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	offerslices "github.com/dranuma/dranuma/pkg/offer/slices"
	"github.com/dranuma/dranuma/pkg/placement"
)

// placerOf returns the placer of a machine that offers 6 CPUs on numa0 and 8 on numa1, in L3 caches of 4 CPUs.
func placerOf(t *testing.T, cfg v1alpha1.NodeConfig) *placement.Placer {
	t.Helper()
	m := synthetic.Spec{Sockets: 2, Cores: 4, Threads: 2, CoresPerL3: 2, Hugepages: hugepage.Amounts{2 << 20: 64 << 20}}.Machine()
	offer, err := offer.Compute(m, cfg, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	return placement.NewPlacer(m, offer)
}

// claimOf returns a YAML document with a ResourceClaim whose spec.devices has the given fields.
func claimOf(devices string) string {
	return "---\n{apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: c}, spec: {devices: {" + devices + "}}}\n"
}

func exactly(name, class, amounts, more string) string {
	return fmt.Sprintf("{name: %s, exactly: {deviceClassName: %s, capacity: {requests: {%s}}, %s}}", name, class, amounts, more)
}

func ofClass(class, amounts, more string) string {
	return claimOf("requests: [" + exactly("r", class, amounts, more) + "]")
}

func asking(amounts string) string { return ofClass("dra.numa", amounts, "") }

func pair(first, second, more string) string {
	return claimOf("requests: [" + exactly("a", "dra.numa", first, "") + ", " + exactly("b", "dra.numa", second, "") + "], " + more)
}

func selecting(expression string) string {
	return ofClass("dra.numa", "cpu: 1", "selectors: [{cel: {expression: '"+expression+"'}}]")
}

func classOf(name, expression string) string {
	return "---\n{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: " + name + "}, spec: {selectors: [{cel: {expression: '" + expression + "'}}]}}\n"
}

func inputOf(text string) (in Input, err error) {
	objects, err := manifest.Read("file", strings.NewReader(text))
	if err == nil {
		_, err = in.Read(objects)
	}
	return in, err
}

func run(t *testing.T, cfg v1alpha1.NodeConfig, text string) Result {
	t.Helper()
	in, err := inputOf(text)
	if err != nil {
		t.Fatal(err)
	}
	in.Config = cfg
	result, err := Run(t.Context(), placerOf(t, cfg), in)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestClaimsKeepWhatTheyGetAndMisfitsTakeNothing(t *testing.T) {
	result := run(t, v1alpha1.NodeConfig{}, asking("cpu: 4, memory: 1Gi, hugepages2Mi: 3Mi")+
		"---\n{apiVersion: v1, kind: Pod, anything: 1}\n"+asking("cpu: 9")+
		ofClass("dra.numa", "cpu: 8", "adminAccess: true")+ofClass("second", "cpu: 1500m", "")+asking("")+
		classOf("second", `device.attributes["dra.numa"].socket == 1`))
	want := `CLAIM  FITS  REQUEST  DEVICE  CPUS       MEMS  MEMORY  HUGEPAGES
c      yes   r        numa0   2-3,10-11  0     1Gi     2x2Mi
c      no    -        -       -          -     -       -
c      yes   -        -       -          -     -       -
c      yes   r        numa1   4,12       -     -       -
c      yes   r        numa0   -          -     -       -

c does not fit: request r: needs 9 CPUs on one NUMA node; the most free is 8, on numa1
c has a warning: request r: it holds nothing; name cpu, memory or hugepages under capacity.requests
`
	if diff := cmp.Diff(want, result.Text()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSpreadDividesEqualClaimsEqually(t *testing.T) {
	var devices []string
	for _, outcome := range run(t, v1alpha1.NodeConfig{NUMAPreference: v1alpha1.NUMAPreferenceSpread}, strings.Repeat(asking("cpu: 1"), 8)).Claims {
		devices = append(devices, outcome.Placements[0].Device)
	}
	if got, want := strings.Join(devices, " ")+" ", strings.Repeat("numa1 numa0 ", 4); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

var pooled = v1alpha1.NodeConfig{
	Pools: []v1alpha1.CPUPool{{Name: "web", CPUsPerNUMANode: 2, Overcommit: 1.5, NUMANodes: "1"}},
	Roles: []v1alpha1.Role{{Name: "storage", NUMANodes: "1"}}, Reclaimed: true,
}

func TestTheConfigsClassesPlaceFractionsAndRoles(t *testing.T) {
	result := run(t, pooled, ofClass("web.pool.dra.numa", "cpu: 2500m", "")+ofClass("reclaimed.dra.numa", "cpu: 0.2501", "")+ofClass("storage.role.dra.numa", "cpu: 6", ""))
	want := `CLAIM  FITS  REQUEST  DEVICE           CPUS               MEMS  MEMORY  HUGEPAGES
c      yes   r        numa1-pool-web   2500m of 7,15      -     -       -
c      yes   r        numa0-reclaimed  251m of idle time  -     -       -
c      yes   r        numa1            4-6,12-14          -     -       -
`
	if diff := cmp.Diff(want, result.Text()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAClaimKeepsAwayFromAnEarlierOnesGroup(t *testing.T) {
	with := func(fields string) string {
		return claimOf("requests: [" + exactly("r", "storage.role.dra.numa", "cpu: 2", "") +
			"], config: [{opaque: {driver: dra.numa, parameters: {apiVersion: dra.numa/v1alpha1, kind: ClaimConfig, " + fields + "}}}]")
	}
	cfg := v1alpha1.NodeConfig{Roles: pooled.Roles}
	for fields, wantShared := range map[string]bool{"awayFrom: [noisy]": false, "awayFrom: [other]": true} {
		claims := run(t, cfg, with("group: noisy")+with(fields)).Claims
		first, second := claims[0].Placements[0].CPUs, claims[1].Placements[0].CPUs
		if shared := slices.ContainsFunc(placerOf(t, cfg).Machine.L3Caches, func(c mask.Set) bool { return c.Overlaps(first) && c.Overlaps(second) }); shared != wantShared {
			t.Errorf("%s: got CPUs %s beside %s", fields, second, first)
		}
	}
}

func TestReasons(t *testing.T) {
	const sameNode = "constraints: [{matchAttribute: resource.kubernetes.io/numaNode}]"
	for name, test := range map[string]struct {
		cfg        v1alpha1.NodeConfig
		text, want string
	}{
		"earlier claims count":      {text: asking("cpu: 7") + asking("cpu: 7"), want: "needs 7 CPUs on one NUMA node; the most free is 6, on numa0"},
		"memory":                    {text: asking("cpu: 1, memory: 1Ti"), want: "needs 1Ti of memory on one NUMA node"},
		"rounding to cores":         {cfg: v1alpha1.NodeConfig{WholeCores: true}, text: asking("cpu: 9"), want: "9 CPUs (rounded up to 10)"},
		"one cache":                 {cfg: v1alpha1.NodeConfig{L3Devices: true}, text: ofClass("l3.dra.numa", "cpu: 5", ""), want: "on one L3 cache; the most free is 4"},
		"CPUs in another tier":      {cfg: v1alpha1.NodeConfig{L3Devices: true}, text: asking("cpu: 1"), want: "class dra.numa has no cpu here, only hugepages2Mi, memory; ask for it in a request of class l3.dra.numa"},
		"amounts on separate nodes": {text: asking("cpu: 7, hugepages2Mi: 64Mi") + asking("cpu: 1, hugepages2Mi: 0") + asking("cpu: 5") + asking("cpu: 1, hugepages2Mi: 2Mi"), want: "none has all of that"},
		"too few nodes":             {text: ofClass("dra.numa", "cpu: 1", "count: 3"), want: "needs 3 NUMA nodes, and can choose from 2"},
		"each of several nodes":     {text: ofClass("dra.numa", "cpu: 7", "count: 2"), want: "7 CPUs on each of 2 NUMA nodes; free are 6 CPUs on numa0, 8 CPUs on numa1"},
		"all nodes":                 {text: ofClass("dra.numa", "cpu: 9", "allocationMode: All"), want: "needs 9 CPUs"},
		"a hyphen":                  {text: asking("hugepages-2Mi: 2Mi"), want: "write hugepages2Mi"},
		"a domain":                  {text: asking("dra.numa/cpu: 1"), want: `"dra.numa/cpu"; write cpu`},
		"a plural":                  {text: asking("cpus: 1"), want: "write cpu"},
		"no such pages":             {text: asking("hugepages1Gi: 1Gi"), want: "provision 1Gi pages"},
		"no such pool":              {text: ofClass("web.pool.dra.numa", "cpu: 1", ""), want: `there is no pool "web"`},
		"no such role":              {text: ofClass("storage.role.dra.numa", "cpu: 1", ""), want: "add it under roles"},
		"nothing is reclaimed":      {text: ofClass("reclaimed.dra.numa", "cpu: 1", ""), want: "set reclaimed: true"},
		"a full pool":               {cfg: pooled, text: strings.Repeat(ofClass("web.pool.dra.numa", "cpu: 1750m", ""), 2), want: "the most free is 1250m, on numa1-pool-web"},
		"a pool without room":       {cfg: v1alpha1.NodeConfig{Reserved: v1alpha1.Reserved{CPUs: "0-15"}, Pools: pooled.Pools}, text: ofClass("web.pool.dra.numa", "cpu: 1", ""), want: "has CPUs left"},
		"a missing tier":            {text: ofClass("isolated.dra.numa", "cpu: 1", ""), want: "isolcpus"},
		"a misspelt class":          {text: ofClass("dra.nuna", "cpu: 1", ""), want: "did you mean dra.numa?"},
		"another driver":            {text: ofClass("gpu.example.com", "", ""), want: "cannot be simulated"},
		"another driver's class":    {text: classOf("gpu", `device.driver == "gpu"`) + ofClass("gpu", "", ""), want: "cannot be simulated"},
		"a selector matches none":   {text: selecting(`device.attributes["dra.numa"].socket == 7`), want: "matches none of numa0, numa1"},
		"a selector fails":          {text: selecting(`device.attributes["dra.numa"].sock == 7`), want: "no such key: sock"},
		"requests together":         {text: pair("cpu: 7", "cpu: 7", ""), want: "each request fits alone, but not all together"},
		"a constraint":              {text: pair("cpu: 5", "cpu: 5", sameNode), want: "not on devices with the same resource.kubernetes.io/numaNode"},
		"a misspelt attribute":      {text: pair("cpu: 1", "cpu: 1", "constraints: [{matchAttribute: dra.numa/sockets}]"), want: "did you mean dra.numa/socket?"},
		"alternatives": {
			text: claimOf("requests: [{name: r, firstAvailable: [{name: one, deviceClassName: dra.numa, capacity: {requests: {cpu: 9}}}, {name: two, deviceClassName: l3.dra.numa}]}]"),
			want: "no alternative fits: one (needs 9 CPUs on one NUMA node; the most free is 8, on numa1), two (this machine has no device of class l3.dra.numa; set l3Devices",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result := run(t, test.cfg, test.text)
			if last := result.Claims[len(result.Claims)-1]; last.Fits || !strings.Contains(fmt.Sprint(result.Err()), "no fit for 1 of") || !strings.Contains(last.Reason, test.want) {
				t.Errorf("got %+v, want the last claim alone to fail with %q", result.Claims, test.want)
			}
		})
	}
}

func TestAReasonCannotSteerTheTerminal(t *testing.T) {
	var result Result
	result.add(answer{Pods: 1, Reason: "the selector `\x1b[2J`", claims: []Outcome{{Name: "c"}}})
	if got := result.Text(); !strings.Contains(got, `\x1b[2J`) {
		t.Errorf("got %q", got)
	}
}

func TestReasonsThatNoSimulatedMachineGives(t *testing.T) {
	in, err := inputOf(asking("cpu: 1"))
	if err != nil {
		t.Fatal(err)
	}
	view := View{NodeName: "n", Slices: offerslices.List("n", placerOf(t, v1alpha1.NodeConfig{}).Offer).Items, Classes: deviceclass.ForConfigs()}
	reason := func(ctx context.Context) string {
		claims := in.Demands[0].resourceClaims()
		fits, err := view.Fits(ctx, claims...)
		if fits {
			return ""
		}
		return view.Misfits(ctx, claims, err)[0].Reason
	}
	if got := reason(t.Context()); got != "" {
		t.Errorf("a claim that fits: got %q", got)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if got := reason(ended); got != outOfTime {
		t.Errorf("with no time left: got %q", got)
	}
	for i := range view.Slices[0].Spec.Devices {
		view.Slices[0].Spec.Devices[i].Taints = []resourceapi.DeviceTaint{{Key: "note", Effect: resourceapi.DeviceTaintEffectNone}, {Key: "repair", Effect: resourceapi.DeviceTaintEffectNoSchedule}}
	}
	if got := reason(t.Context()); !strings.Contains(got, "the taint repair") {
		t.Errorf("with taints: got %q", got)
	}
}
