package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/deviceclass"
	"github.com/dranuma/dranuma/pkg/offer/slices"
)

// paged serves a list in pages, and refuses a request that does not limit its page to at most 500 items.
func paged[T any](items ...T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		from, _ := strconv.Atoi(query.Get("continue"))
		limit, _ := strconv.Atoi(query.Get("limit"))
		if _, err := fields.ParseSelector(query.Get("fieldSelector")); err != nil || limit < 1 || limit > 500 {
			http.Error(w, "bad query", http.StatusBadRequest)
			return
		}
		page := struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}{Items: items[from:min(from+limit, len(items))]}
		if from+limit < len(items) {
			page.Metadata.Continue = strconv.Itoa(from + limit)
		}
		single(page)(w, r)
	}
}

func single[T any](object T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(object)
	}
}

// largeCluster returns the kubeconfig of a server with 1,001 nodes of 8 CPUs. Claims hold 6 CPUs on each node,
// but only 3 on the last. The pod db has a claim for 7 CPUs, which two entries of its spec name.
func largeCluster(t *testing.T) string {
	t.Helper()
	const count = 1001
	offer, err := offer.Compute(synthetic.Spec{Cores: 9}.Machine(), v1alpha1.NodeConfig{}, offer.Kubelet{})
	if err != nil {
		t.Fatal(err)
	}
	cpus := func(n int64) map[resourceapi.QualifiedName]resource.Quantity {
		return map[resourceapi.QualifiedName]resource.Quantity{v1alpha1.CapacityCPU: *resource.NewQuantity(n, resource.DecimalSI)}
	}
	nodes, claims := make([]corev1.Node, count), make([]resourceapi.ResourceClaim, count)
	var published []*resourceapi.ResourceSlice
	for i := range count {
		name, held := fmt.Sprintf("n%04d", i), cpus(6)
		if i == count-1 {
			held = cpus(3)
		}
		nodes[i].Name, claims[i].Name, published = name, name, append(published, slices.List(name, offer).Items...)
		claims[i].Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{
			{Driver: v1alpha1.DriverName, Pool: name, Device: "numa0", ShareID: &claims[i].UID, ConsumedCapacity: held},
		}}}
	}
	db := metav1.ObjectMeta{Namespace: "shop", Name: "db"}
	wanted := resourceapi.ResourceClaim{ObjectMeta: db}
	wanted.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Name: "main", Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: v1alpha1.DriverName, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: 1,
		Capacity: &resourceapi.CapacityRequirements{Requests: cpus(7)},
	}}}
	pod := corev1.Pod{ObjectMeta: db}
	pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "a", ResourceClaimName: &db.Name}, {Name: "b", ResourceClaimName: &db.Name}}

	mux := http.NewServeMux()
	for path, handler := range map[string]http.HandlerFunc{
		"/api/v1/nodes":                                              paged(nodes...),
		"/api/v1/namespaces":                                         paged(corev1.Namespace{Name: "db"}),
		"/api/v1/namespaces/shop/pods/db":                            single(pod),
		"/api/v1/namespaces/shop/pods/odd":                           func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "down\x1b[2J", http.StatusForbidden) },
		"/api/v1/namespaces/shop/events":                             paged[corev1.Event](),
		"/apis/resource.k8s.io/v1/resourceslices":                    paged(published...),
		"/apis/resource.k8s.io/v1/deviceclasses":                     paged(deviceclass.ForConfigs()...),
		"/apis/resource.k8s.io/v1/resourceclaims":                    paged(claims...),
		"/apis/resource.k8s.io/v1/namespaces/shop/resourceclaims/db": single(wanted),
	} {
		mux.Handle("GET "+path, handler)
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: large,
  clusters: [{name: large, cluster: {server: %q}}], contexts: [{name: large, context: {cluster: large, namespace: shop}}]}`, server.URL)
	if err := os.WriteFile(kubeconfig, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

func TestAClusterOfSeveralPages(t *testing.T) {
	t.Setenv("KUBECONFIG", largeCluster(t))
	for args, test := range map[string]struct {
		status int
		want   string
		times  int
	}{
		"top":                         {0, " 2/8 ", 1000},
		"top --summary":               {0, "\nn1000 1 5/8 ", 1},
		"top --summary=false":         {0, "NUMA 0", 1001},
		"top n0000 n1000":             {0, "NUMA 0", 2},
		"top n0000,n1000":             {2, "found no node", 1},
		"explain db":                  {1, "NoRoom: needs 7 CPUs on one NUMA node; the most free is 5, on n1000", 1},
		"explain pod/db":              {1, "n0004 and 996 more", 1},
		"explain db -o wide":          {1, "n0999, n1000\n", 1},
		"explain db -o yaml":          {1, "state: Pending", 1},
		"explain odd":                 {1, `down\x1b[2J`, 1},
		"explain deployment/db":       {2, "is not the name of a pod", 1},
		"explain db --context absent": {2, "absent", 1},
		"__complete top n0999 n099":   {0, "n099", 9},
		"__complete explain db -n d":  {0, "db\n", 1},
		"__complete top --context l":  {0, "large\n", 1},
	} {
		t.Run(args, func(t *testing.T) {
			var out strings.Builder
			root := newRootCommand()
			root.SetArgs(strings.Fields(args))
			root.SetOut(&out)
			root.SetErr(&out)
			status := cli.Run(t.Context(), root)
			got := strings.Join(strings.FieldsFunc(out.String(), func(r rune) bool { return r == ' ' }), " ")
			if status != test.status || strings.Count(got, test.want) != test.times {
				t.Errorf("want status %d and %d times %q, got %d and:\n%.2000s", test.status, test.times, test.want, status, got)
			}
		})
	}
}
