package reconciler

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

func newReconciler(opts Options) (*Reconciler, chan string) {
	events := record.NewFakeRecorder(10)
	opts.Metrics = metrics.New()
	opts.Reporter = status.New("node", nil, events, opts.Metrics)
	return New(opts), events.Events
}

func errorCount(t *testing.T, r *Reconciler) float64 {
	t.Helper()
	families, err := r.Metrics.Registry.Gather()
	for _, family := range families {
		if family.GetName() == "dranuma_reconcile_errors_total" {
			return family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	t.Fatalf("there is no count of errors (error %v)", err)
	return 0
}

func TestAHostThatDeniesSystemdGetsOneWarningAndNoErrors(t *testing.T) {
	for refusal, wantErrors := range map[string]float64{"AccessDenied": 0, "Failed": 2} {
		r, events := newReconciler(Options{})
		for range 2 {
			r.Systemd, _ = mock(t, "org.freedesktop.DBus.Error."+refusal)
			r.systemdFailed = time.Time{}
			r.tellSystemd(t.Context(), "/pod.slice", desired.Values{Unthrottled: true})
		}
		warnedOnce := len(events) == 1 && strings.Contains(<-events, "SystemdRefused")
		if got := errorCount(t, r); got != wantErrors || warnedOnce != (wantErrors == 0) {
			t.Errorf("%s: %v errors, and warned once: %t", refusal, got, warnedOnce)
		}
	}
}

func TestSystemdIsToldEachNewCPUsetOfAPodOnlyIfAsked(t *testing.T) {
	pod := cgroup.Pod{Path: "/pod.slice"}
	for _, asked := range []bool{true, false} {
		r, _ := newReconciler(Options{PodCPUsetsInSystemd: asked})
		var last podState
		var told []string
		for _, cpus := range []string{"0-3", "0-3", "0-1"} {
			systemd, calls := mock(t, "")
			r.Systemd = systemd
			values := desired.Values{CPUs: mask.MustParse(cpus), Unthrottled: true}
			if r.updatePodCPUset(t.Context(), pod, pinning.Outcome{Cgroups: []pinning.Applied{{Path: pod.Path, Values: values}}}, &last) {
				told = append(told, fmt.Sprint((<-calls).Body[2]))
			}
		}
		want := map[bool]string{true: "[[AllowedCPUs @ay [0xf]]] [[AllowedCPUs @ay [0x3]]]"}[asked]
		if got := strings.Join(told, " "); got != want {
			t.Errorf("asked %t: systemd was told %q, want %q", asked, got, want)
		}
	}
}

func TestOnlyKernelsKnownToRefuseAnEmptyCPUsetAreTrusted(t *testing.T) {
	for release, want := range map[string]bool{"6.19.3-arch1-1\n": true, "5.15.0-1057-gke": true, "7.0.0-rc1": false, "": false} {
		if got := protectsCPUsets(release); got != want {
			t.Errorf("%q: got %t", release, got)
		}
	}
}

func TestResetSystemdGivesEveryPodTheWholeMachine(t *testing.T) {
	tree := cgroup.At(t.TempDir())
	if err := os.MkdirAll(tree.Dir("/kubepods.slice/kubepods-poda.slice"), 0o700); err != nil {
		t.Fatal(err)
	}
	systemd, calls := mock(t, "")
	r, _ := newReconciler(Options{PodCPUsetsInSystemd: true, Systemd: systemd, Host: pinning.Host{Cgroups: tree}})
	if err := r.ResetSystemd(t.Context(), desired.Cpuset{CPUs: mask.Range(0, 7)}); err != nil || len(calls) != 1 {
		t.Fatalf("got %v after %d calls", err, len(calls))
	}
	if got, want := fmt.Sprint((<-calls).Body), "[kubepods-poda.slice true [[AllowedCPUs @ay [0xff]]]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
