package inventory

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

const rescanPeriod = 2 * time.Second

// forAnHour calls pass as often as the inventory's loop would. It needs the clock of synctest.
func forAnHour(pass func()) {
	for range time.Hour / rescanPeriod {
		pass()
		time.Sleep(rescanPeriod)
	}
}

func TestFailingAPIServerIsAskedLessAndLessOften(t *testing.T) {
	for _, test := range []struct {
		name string
		run  func(context.Context, *Inventory)
		most int
	}{
		{"whether a failed write has succeeded since", func(ctx context.Context, inv *Inventory) {
			inv.publisher.failed.Store(new(errors.New("refused")))
			forAnHour(func() { _ = inv.publisher.lastError(ctx, &offer.Offer{}) })
		}, 70},
		{"whether a change is published", func(ctx context.Context, inv *Inventory) {
			forAnHour(func() { _, _ = inv.settleUsage(ctx, &offer.Offer{}, transition.Usage{}) })
		}, 70},
		{"for the node's pods", func(ctx context.Context, inv *Inventory) {
			inv.listing.settled = time.Now()
			forAnHour(func() { _, _ = inv.settleUsage(ctx, &offer.Offer{}, transition.Usage{}) })
		}, 40},
		{"for its feature gates", func(ctx context.Context, inv *Inventory) {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			_ = awaitGates(ctx, inv.Client, inv.NodeName, false)
		}, 370},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api := fake.NewSimpleClientset()
				api.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
					return true, nil, errors.New("down")
				})
				test.run(klog.NewContext(t.Context(), klog.Logger{}), &Inventory{
					Options:   Options{NodeName: "node", Client: api, Period: rescanPeriod, SettleTime: 10 * time.Second},
					publisher: publisher{client: api, nodeName: "node"},
				})
				if got := len(api.Actions()); got < test.most/3 || got > test.most {
					t.Errorf("%d requests in an hour, want from %d to %d", got, test.most/3, test.most)
				}
			})
		})
	}
}

func TestKubeletIsAskedOnceInEachRun(t *testing.T) {
	root := t.TempDir()
	socket := filepath.Join(root, "pod-resources", "kubelet.sock")
	must(t, os.Mkdir(filepath.Dir(socket), 0o755))
	start := func() {
		must(t, errors.Join(os.WriteFile(socket, nil, 0o600), os.Chtimes(socket, time.Now(), time.Now())))
	}
	synctest.Test(t, func(t *testing.T) {
		var r kubeletReservation
		milliCPU := int64(2000)
		for _, hour := range []struct {
			name        string
			begin       func()
			least, most int
		}{
			{"a kubelet whose start is unknown is polled", func() {}, 20, 40},
			{"a start", start, 1, 1},
			{"no change", func() {}, 0, 0},
			{"a restart", start, 1, 1},
			{"another amount on the Node", func() { milliCPU = 4000 }, 1, 1},
			{"no answer", func() { r.err = errors.New("forbidden") }, 20, 40},
		} {
			hour.begin()
			asked, run := 0, kubeletRun{startedAt: podresources.At(root).StartedAt(), milliCPU: milliCPU}
			forAnHour(func() {
				if r.isDue(run) {
					asked++
				}
			})
			if asked < hour.least || asked > hour.most {
				t.Errorf("%s: asked %d times in an hour, want from %d to %d", hour.name, asked, hour.least, hour.most)
			}
		}
	})
}

func TestClaimsToRead(t *testing.T) {
	record := func(name, device string) *placement.Record {
		return &placement.Record{ClaimRef: grant.ClaimRef{Namespace: "ns", Name: name}, Shares: []placement.Share{{Device: device}}}
	}
	records := []*placement.Record{record("placed", "numa0"), record("recovered", ""), record("vacated", "numa0").Vacate()}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns"}}
	for _, name := range []string{"placed", "recovered", "vacated"} {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimName: &name})
	}
	for _, name := range []string{"made", "not-made-yet"} {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &name})
	}
	pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: "made", ResourceClaimName: new("generated")}}
	pod.Status.ExtendedResourceClaimStatus = &corev1.PodExtendedResourceClaimStatus{ResourceClaimName: "extended"}
	for phase, want := range map[corev1.PodPhase][]string{
		corev1.PodPending:   {"extended", "generated", "placed", "recovered", "vacated"},
		corev1.PodRunning:   {"extended", "generated", "recovered", "vacated"},
		corev1.PodSucceeded: nil,
		corev1.PodFailed:    nil,
	} {
		pod.Status.Phase = phase
		var got []string
		for name := range claimsToRead([]corev1.Pod{pod}, records) {
			got = append(got, name.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("for a pod that is %s: %v, want %v", phase, got, want)
		}
	}
}
