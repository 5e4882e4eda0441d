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

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/podresources"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/offer/transition"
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
		{"for all claims", func(ctx context.Context, inv *Inventory) {
			inv.listing = listSchedule{first: time.Now(), spread: inv.SettleTime}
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
					NodeName: "node", Client: api, Period: rescanPeriod, SettleTime: 10 * time.Second,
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

func TestDaemonsSpreadTheirListsOfAllClaims(t *testing.T) {
	const daemons, settleTime = 200, 10 * time.Second
	for claims, spread := range map[int64]time.Duration{0: settleTime, 1000: time.Minute, 100_000: 5 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			api := fake.NewSimpleClientset()
			api.PrependReactor("list", "resourceclaims", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, &resourceapi.ResourceClaimList{RemainingItemCount: &claims}, nil
			})
			var delays []time.Duration
			for range daemons {
				inv := &Inventory{Client: api, SettleTime: settleTime}
				must(t, inv.scheduleListing(t.Context()))
				delays = append(delays, time.Until(inv.listing.first)-settleTime)
			}
			// The chance that no daemon falls into a given quarter is below 1e-24.
			if first, last := slices.Min(delays), slices.Max(delays); first < 0 || first > spread/4 || last < spread*3/4 || last > spread {
				t.Errorf("with %d claims, daemons list from %v to %v after the settle time, want that spread over %v", claims, first, last, spread)
			}
		})
	}
}
