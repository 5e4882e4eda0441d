package prepare

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

func TestThePodIsReadWhenCPUsAreToBeChosen(t *testing.T) {
	var reads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads.Add(1)
		switch r.URL.Path {
		case "/api/v1/namespaces/ns/pods/cart":
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(corev1.Pod{ // the client reports a failure
				UID: "1", Labels: map[string]string{v1alpha1.LabelAppGroup: "shop", v1alpha1.LabelWorkload: "cart"},
			})
		case "/api/v1/namespaces/ns/pods/stuck":
			<-r.Context().Done()
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer server.Close()
	records, _, err := ledger.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := records.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return &placement.Record{UID: "prepared", Shares: []placement.Share{{}}}, nil
	}); err != nil {
		t.Fatal(err)
	}
	p := New(Options{NetworkAware: true, Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), Ledger: records})

	type consumer = resourceapi.ResourceClaimConsumerReference
	cart := consumer{Resource: "pods", Name: "cart", UID: "1"}
	for _, test := range []struct {
		name, claim   string
		cpus          int
		consumer      consumer
		reads         int64
		found, failed bool
	}{
		{name: "a new claim reads it once", cpus: 2, consumer: cart, reads: 1, found: true},
		{name: "a prepared claim does not", claim: "prepared", cpus: 2, consumer: cart},
		{name: "nor one without exclusive CPUs", consumer: cart},
		{name: "nor one that no pod has", cpus: 2, consumer: consumer{Resource: "jobs", Name: "cart"}},
		{name: "a namesake is not believed", cpus: 2, consumer: consumer{Resource: "pods", Name: "cart", UID: "2"}, reads: 1, failed: true},
		{name: "a refusal is noted", cpus: 2, consumer: consumer{Resource: "pods", Name: "secret"}, reads: 1, failed: true},
		{name: "a silent server is given up on", cpus: 2, consumer: consumer{Resource: "pods", Name: "stuck"}, reads: 1, failed: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			reads.Store(0)
			got := placement.Allocation{Claim: grant.ClaimRef{UID: test.claim, Namespace: "ns"}, Results: []placement.Result{{Amounts: offer.Amounts{CPUs: test.cpus}}}}
			p.addAppGroup(t.Context(), &got, &resourceapi.ResourceClaim{
				Namespace: "ns", Status: resourceapi.ResourceClaimStatus{ReservedFor: []consumer{test.consumer}},
			})
			if reads.Load() != test.reads || (got.Member != nil) != test.found || (got.MemberErr != nil) != test.failed {
				t.Errorf("got %+v, %v after %d reads", got.Member, got.MemberErr, reads.Load())
			}
		})
	}
}
