package diktyo

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/pkg/network/cost"
)

const groupManifest = `
apiVersion: appgroup.diktyo.x-k8s.io/v1alpha1
kind: AppGroup
metadata: {name: shop, labels: {team: a}}
spec:
  numMembers: 2
  topologySortingAlgorithm: KahnSort
  workloads:
  - workload: {kind: Deployment, name: web-deployment, selector: web, apiVersion: apps/v1, namespace: default}
    dependencies:
    - workload: {kind: Deployment, name: db-deployment, selector: db}
      minBandwidth: 100Mi
      maxNetworkCost: 0
    - workload: {kind: Deployment, name: log-deployment, selector: log}
status:
  runningWorkloads: 1
  scheduleStartTime: "2026-01-01T00:00:00Z"
  topologyCalculationTime: "2026-01-01T00:00:01Z"
  topologyOrder:
  - {index: 1, workload: {kind: Deployment, name: web-deployment, selector: web}}
`

const topologyManifest = `
apiVersion: networktopology.diktyo.x-k8s.io/v1alpha1
kind: NetworkTopology
metadata: {name: nt-default}
spec:
  configmapName: netperf
  weights:
  - name: Measured
    topologyList: []
  - name: UserDefined
    topologyList:
    - topologyKey: topology.kubernetes.io/region
      originList:
      - origin: west
        costList:
        - {destination: east, networkCost: 20, bandwidthCapacity: 10G, bandwidthAllocated: 4G}
    - topologyKey: topology.kubernetes.io/zone
      originList:
      - origin: w1
        costList:
        - {destination: w2, networkCost: 5}
        - {destination: w3, networkCost: 6, bandwidthCapacity: 1G, bandwidthAllocated: 2G}
status: {nodeCount: 8, weightCalculationTime: "2026-01-01T00:00:00Z"}
`

func decode[T any](t *testing.T, manifest string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(manifest), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestManifestsSurviveARoundTrip(t *testing.T) {
	for manifest, object := range map[string]any{
		groupManifest:    decode[AppGroup](t, groupManifest),
		topologyManifest: decode[NetworkTopology](t, topologyManifest),
	} {
		got, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		if err != nil {
			t.Fatal(err)
		}
		var want map[string]any
		if err := yaml.Unmarshal([]byte(manifest), &want); err != nil {
			t.Fatal(err)
		}
		gotText, _ := yaml.Marshal(got)
		wantText, _ := yaml.Marshal(want)
		if diff := cmp.Diff(string(wantText), string(gotText)); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestTableHasTheNamedWeights(t *testing.T) {
	got, err := decode[NetworkTopology](t, topologyManifest).Table(DefaultWeights)
	if err != nil {
		t.Fatal(err)
	}
	want := cost.Table{
		{Scope: cost.Regions, From: "west", To: "east"}: {Cost: 20, Limited: true, Bandwidth: 6e9},
		{Scope: cost.Zones, From: "w1", To: "w2"}:       {Cost: 5},
		{Scope: cost.Zones, From: "w1", To: "w3"}:       {Cost: 6, Limited: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTableRefuses(t *testing.T) {
	tests := []struct{ name, old, new, want string }{
		{"missing weights", "name: UserDefined", "name: Mine", `no entry named "UserDefined", only ["Measured" "Mine"]`},
		{"an unknown key", "kubernetes.io/zone", "kubernetes.io/rack", `topologyKey is "topology.kubernetes.io/rack"`},
		{"a negative cost", "networkCost: 5", "networkCost: -5", `zone "w1" to "w2": networkCost is -5`},
		{"a cost that could overflow", "networkCost: 5", "networkCost: 9000000000000000000", "use 0 to 1000000000"},
		{"a negative capacity", "10G", "-1", "bandwidthCapacity is -1"},
		{"a vast allocation", "4G", "1E", "bandwidthAllocated is 1e+18; use 0 to 100T"},
		{"two figures for a link", "destination: w3", "destination: w2", "listed twice"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := decode[NetworkTopology](t, strings.Replace(topologyManifest, tt.old, tt.new, 1)).Table(DefaultWeights)
			if err == nil || !strings.Contains(err.Error(), tt.want) {
				t.Errorf("got %v, want an error with %q", err, tt.want)
			}
		})
	}
}

func TestBandwidthDoesNotExpandExponents(t *testing.T) {
	if _, err := Bandwidth(*resource.NewScaledQuantity(1, 2_000_000_000)); err == nil {
		t.Error("got no error")
	}
}
