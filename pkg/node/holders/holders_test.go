package holders

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/test/testbed/fakehost"
)

type files = fakehost.Files

var held = fakehost.Grant("a-numa-x7", grant.Resources{CPUs: mask.Of(2, 3)})

// newWatcher returns a watcher that knows the pod "a". Its sidecar "app" names the prepared claim, and runs with the id
// "4f". Its container "other" names another driver's claim, and runs with the id "5e".
func newWatcher(t *testing.T) (*Watcher, *fakehost.Host, *corev1.Pod, chan string) {
	t.Helper()
	h := fakehost.New(t, false)
	h.Must(h.Roster.SetNodeState(desired.NodeState{Online: mask.Range(0, 3), Unclaimed: mask.Of(0, 1)}))
	h.Prepare(held)
	h.AddPod("a")
	h.AddCgroup("poda/4f")
	h.AddCgroup("poda/5e")
	records, _, err := ledger.Open(t.TempDir())
	h.Must(err)
	_, err = records.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return &placement.Record{ClaimRef: held.Claim, Shares: []placement.Share{{Request: "main", Resources: held.Resources}}}, nil
	})
	h.Must(err)

	naming := func(name, claim string) []corev1.Container {
		return []corev1.Container{{Name: name, Resources: corev1.ResourceRequirements{Claims: []corev1.ResourceClaim{{Name: claim}}}}}
	}
	running := func(name, id string) []corev1.ContainerStatus {
		state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
		return []corev1.ContainerStatus{{Name: name, ContainerID: "containerd://" + id, State: state}}
	}
	pod, err := trim(&corev1.Pod{
		Namespace: "default", Name: "a", UID: "a",
		Spec: corev1.PodSpec{
			ResourceClaims: []corev1.PodResourceClaim{{Name: "numa", ResourceClaimTemplateName: new("t")}, {Name: "gpu", ResourceClaimName: new("gpu")}},
			InitContainers: naming("app", "numa"), Containers: naming("other", "gpu"),
		},
		Status: corev1.PodStatus{
			ResourceClaimStatuses: []corev1.PodResourceClaimStatus{{Name: "numa", ResourceClaimName: &held.Claim.Name}},
			InitContainerStatuses: running("app", "4f"), ContainerStatuses: running("other", "5e"),
		},
	})
	h.Must(err)
	events := record.NewFakeRecorder(10)
	reporter := status.New("node", nil, events, metrics.New())
	reporter.Track(records.Records()[0])
	w := &Watcher{Ledger: records, Host: h.Host, Reporter: reporter, RequestSync: func(cgroup.Pod) {}, pods: cache.NewSharedInformer(nil, &corev1.Pod{}, 0)}
	h.Must(w.pods.GetStore().Add(pod))
	return w, h, pod.(*corev1.Pod), events.Events
}

func TestOnlyAContainerThatNamesAPreparedClaimIsExpectedToHaveGrants(t *testing.T) {
	w, _, _, _ := newWatcher(t)
	for _, tc := range []struct {
		uid, container string
		want           int
	}{{"a", "app", 1}, {"a", "other", 0}, {"a", "debugger", 0}, {"an earlier pod of that name", "app", 0}} {
		if got := w.Expected(status.Pod{UID: tc.uid, Namespace: "default", Name: "a"}, tc.container); len(got) != tc.want {
			t.Errorf("%+v: got %d grants", tc, len(got))
		}
	}
}

func TestAHolderThatTheHookNeverReachedIsPinnedOrKilled(t *testing.T) {
	for _, tc := range []struct {
		name       string
		before     func(*fakehost.Host)
		cpus, kill string
		unhooked   bool
		wantErr    string
		event      string
	}{
		{name: "it is pinned", before: func(*fakehost.Host) {}, cpus: "2-3", unhooked: true},
		{name: "one that the hook did reach is left alone", before: func(h *fakehost.Host) { h.Must(h.Start("a", "4f", held)) }, cpus: "2-3"},
		{name: "so is one that has ended", before: func(h *fakehost.Host) { h.Stop("poda/4f") }},
		{name: "it is killed if another pod owns the claim", kill: "1", event: "ClaimInUse", before: func(h *fakehost.Host) {
			h.AddPod("b")
			h.Must(h.Start("b", "app", held))
		}},
		{name: "it is killed if the host withholds its CPUs", cpus: "2-3", kill: "1", unhooked: true, before: func(h *fakehost.Host) {
			h.Override(files{"poda/4f/cpuset.cpus.effective": "0-1"})
		}},
		{name: "it is only warned about if the roster was lost", wantErr: "node.json", event: "NotPinned", before: func(h *fakehost.Host) {
			h.Must(os.Remove(filepath.Join(h.RunDir, "node.json")))
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w, h, pod, events := newWatcher(t)
			tc.before(h)
			h.ExpectError(w.pinUnhooked(t.Context(), pod), tc.wantErr)
			h.Expect(files{"poda/4f/cpuset.cpus": tc.cpus, "poda/4f/cgroup.kill": tc.kill, "poda/5e/cgroup.kill": ""})
			if got := firstOf(events); !strings.Contains(got, tc.event) || (got == "") != (tc.event == "") {
				t.Errorf("got the Event %q, want %q", got, tc.event)
			}
			entry, err := h.Roster.Pod("a")
			if unhooked := entry != nil && entry.Holders[0].Unhooked; err != nil || unhooked != tc.unhooked {
				t.Errorf("marked as unhooked: %t (error %v)", unhooked, err)
			}
		})
	}
}

func firstOf(events chan string) string {
	if len(events) == 0 {
		return ""
	}
	return <-events
}

func TestAHolderWithoutACgroupIsWarnedAboutWhileItsPodRuns(t *testing.T) {
	for _, podRuns := range []bool{true, false} {
		w, h, pod, events := newWatcher(t)
		if h.Remove("poda/4f"); !podRuns {
			h.Stop("poda")
		}
		h.Must(w.pinUnhooked(t.Context(), pod))
		if got := firstOf(events); strings.Contains(got, "NotPinned") != podRuns {
			t.Errorf("pod runs: %t; got the Event %q", podRuns, got)
		}
	}
}

func TestADaemonThatMayNotWatchPodsSaysSo(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	defer server.Close()
	events := record.NewFakeRecorder(10)
	w := New(Options{Client: kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL}), Reporter: status.New("node", nil, events, metrics.New())})
	go func() { _ = w.Run(t.Context()) }()
	select {
	case got := <-events.Events:
		if !strings.Contains(got, "PodWatchFailed") {
			t.Errorf("got the Event %q", got)
		}
	case <-time.After(time.Minute):
		t.Error("there is no Event")
	}
}
