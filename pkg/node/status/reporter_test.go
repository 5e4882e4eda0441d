package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/metrics"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	namespace = "default"
	claimUID  = "claim-uid"
)

var (
	claimRef = grant.ClaimRef{UID: claimUID, Namespace: namespace, Name: "numa"}
	appPod   = Pod{UID: "app-uid", Namespace: namespace, Name: "app"}
	claims   = resourceapi.SchemeGroupVersion.WithResource("resourceclaims")
	pods     = corev1.SchemeGroupVersion.WithResource("pods")
)

// eventLog is an EventRecorder that keeps each Event as "Kind/name Reason: message".
type eventLog struct {
	record.EventRecorder
	mu     sync.Mutex
	events []string
}

func (l *eventLog) Event(object runtime.Object, _, reason, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ref := object.(*corev1.ObjectReference)
	l.events = append(l.events, fmt.Sprintf("%s/%s %s: %s", ref.Kind, ref.Name, reason, message))
}

// toClaimAndPod returns the Events that each "Reason: message" gives if it is sent to the claim and to appPod.
func toClaimAndPod(warnings ...string) (events []string) {
	for _, warning := range warnings {
		events = append(events, "ResourceClaim/numa "+warning, "Pod/app "+warning)
	}
	return events
}

// fixture is a running Reporter, and a fake API server that has one claim. The claim is reserved for appPod, and its
// request "main" holds CPUs 2-3. The pod itself does not exist until [fixture.storePod] is called.
type fixture struct {
	*Reporter
	t      *testing.T
	api    *fake.Clientset
	log    *eventLog
	record *placement.Record
}

// run runs test as a subtest with a new fixture. The clock is that of synctest, so delays and backoff take no time.
func run(t *testing.T, name string, test func(f *fixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{t: t, log: &eventLog{}, record: recordOf("share-1", mask.Of(2, 3))}
			f.api = fake.NewSimpleClientset(&resourceapi.ResourceClaim{
				Namespace: namespace, Name: claimRef.Name, UID: claimUID, ResourceVersion: "7",
				Status: resourceapi.ResourceClaimStatus{
					Allocation: allocationOf("share-1"),
					ReservedFor: []resourceapi.ResourceClaimConsumerReference{
						{APIGroup: "batch", Resource: "jobs", Name: "not-a-pod"},
						{Resource: "pods", Name: appPod.Name, UID: types.UID(appPod.UID)},
					},
				},
			})
			f.Reporter = New("worker", f.api, f.log, metrics.New())
			go func() { f.must(f.Run(quiet(t))) }()
			test(f)
		})
	})
}

func recordOf(shareID string, cpus mask.Set) *placement.Record {
	return &placement.Record{ClaimRef: claimRef, Shares: []placement.Share{
		{Request: "main", Device: "numa0", ShareID: shareID, CPUs: cpus},
	}}
}

func allocationOf(shareIDs ...types.UID) *resourceapi.AllocationResult {
	allocation := &resourceapi.AllocationResult{}
	for i, id := range shareIDs {
		allocation.Devices.Results = append(allocation.Devices.Results, resourceapi.DeviceRequestAllocationResult{
			Request: "main", Driver: v1alpha1.DriverName, Pool: "worker", Device: fmt.Sprint("numa", i), ShareID: &id,
		})
	}
	return allocation
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Error(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.t.Helper()
	if !reflect.DeepEqual(got, want) {
		f.t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// wait lets time pass, and returns once the Reporter has nothing more to do at that moment.
func (*fixture) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// settle waits for longer than any delay or backoff.
func (f *fixture) settle() { f.wait(time.Minute) }

// start tracks the claim, with appPod as its owner, and waits for its status to be written.
func (f *fixture) start() {
	f.Track(f.record)
	f.SetOwner(claimUID, appPod)
	f.settle()
}

// claim returns the stored claim. Reading it does not count as a call to the API server.
func (f *fixture) claim() *resourceapi.ResourceClaim {
	f.t.Helper()
	object, err := f.api.Tracker().Get(claims, namespace, claimRef.Name)
	if err != nil {
		f.t.Fatal(err)
	}
	return object.(*resourceapi.ResourceClaim)
}

func (f *fixture) editClaim(edit func(*resourceapi.ResourceClaim)) {
	claim := f.claim()
	edit(claim)
	f.must(f.api.Tracker().Update(claims, claim, namespace))
}

// storePod creates or replaces the pod "app". Its one container names all its claims, and asks for cpus.
func (f *fixture) storePod(uid, cpus string, claimNames ...string) {
	amounts := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpus)}
	pod := &corev1.Pod{Namespace: namespace, Name: appPod.Name, UID: types.UID(uid)}
	resources := corev1.ResourceRequirements{Requests: amounts, Limits: amounts}
	for _, name := range claimNames {
		pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimName: &name})
		resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: name})
	}
	pod.Spec.Containers = []corev1.Container{{Name: "app", Resources: resources}}
	_ = f.api.Tracker().Delete(pods, namespace, pod.Name) // there may be none yet
	f.must(f.api.Tracker().Add(pod))
}

// fail makes the API server answer the next n calls of a verb on a resource with err.
func (f *fixture) fail(verb, resource string, n int, err error) {
	f.api.PrependReactor(verb, resource, func(clienttesting.Action) (bool, runtime.Object, error) {
		n--
		return n >= 0, nil, err
	})
}

func (f *fixture) calls(verb, resource string) int {
	return len(slices.DeleteFunc(f.api.Actions(), func(a clienttesting.Action) bool { return !a.Matches(verb, resource) }))
}

// data returns the data of the claim's status entry at an index.
func (f *fixture) data(index int) (data v1alpha1.DeviceStatus) {
	f.t.Helper()
	devices := f.claim().Status.Devices
	if index >= len(devices) {
		f.t.Fatalf("the claim has %d status entries, want more than %d", len(devices), index)
	}
	f.must(json.Unmarshal(devices[index].Data.Raw, &data))
	return data
}

// reasons returns the reasons of the warnings in the claim's first status entry, separated by spaces.
func (f *fixture) reasons() string {
	f.t.Helper()
	var reasons []string
	for _, warning := range f.data(0).Warnings {
		reasons = append(reasons, string(warning.Reason))
	}
	return strings.Join(reasons, " ")
}

// condition returns a condition of the claim's first status entry, as "Status Reason message".
func (f *fixture) condition(conditionType string) string {
	f.t.Helper()
	f.data(0)
	c := meta.FindStatusCondition(f.claim().Status.Devices[0].Conditions, conditionType)
	if c == nil {
		return "absent"
	}
	return strings.TrimSpace(fmt.Sprint(c.Status, " ", c.Reason, " ", c.Message))
}

// metric returns the sum of all series of a counter or gauge.
func (f *fixture) metric(name string) (sum int) {
	families, err := f.metrics.Registry.Gather()
	f.must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == name {
				sum += int(series.GetCounter().GetValue() + series.GetGauge().GetValue())
			}
		}
	}
	return sum
}

func TestStatusShowsWhatTheShareHolds(t *testing.T) {
	peers := &v1alpha1.PeerStatus{Claims: 2, SharingCache: 1, Met: true}
	for _, tc := range []struct {
		name  string
		share placement.Share
		want  v1alpha1.DeviceStatus
	}{
		{
			name:  "exclusive CPUs have a cpuset fence before a container runs",
			share: placement.Share{Resources: grant.Resources{CPUs: mask.Of(2, 3, 10), Mems: mask.Of(0)}, Peers: peers},
			want: v1alpha1.DeviceStatus{
				CPUs: "2-3,10", Mems: "0", Peers: peers, Fence: v1alpha1.FenceCPUSet, FenceReason: "no container runs with the request",
			},
		},
		{
			name:  "memory alone has no fence",
			share: placement.Share{Resources: grant.Resources{Mems: mask.Of(1), Memory: 1 << 30}},
			want:  v1alpha1.DeviceStatus{Mems: "1", Fence: v1alpha1.FenceNone},
		},
		{
			name:  "a fraction of a pool shows the pool's floor",
			share: placement.Share{Resources: grant.Resources{Fractions: []grant.Fraction{{MilliCPU: 500, CPUs: mask.Of(4, 5)}}}},
			want:  v1alpha1.DeviceStatus{PoolCPUs: "4-5", Fence: v1alpha1.FenceNone},
		},
	} {
		run(t, tc.name, func(f *fixture) {
			tc.share.Request, tc.share.ShareID = "main", "share-1"
			f.TrackPrepared(&placement.Record{ClaimRef: claimRef, Shares: []placement.Share{tc.share}}, f.claim().Status.ReservedFor)
			f.settle()
			f.equal("data", f.data(0), tc.want)
			f.equal("Ready", f.condition(v1alpha1.ConditionReady), "True Prepared")
			f.equal("Degraded", f.condition(v1alpha1.ConditionDegraded), "False AsRequested")
			f.equal("Events", f.log.events, []string(nil))
		})
	}
}

func TestStatusEntries(t *testing.T) {
	run(t, "each allocation result gets an entry, beside those of other drivers", func(f *fixture) {
		foreign := resourceapi.AllocatedDeviceStatus{Driver: "gpu.example.com", Pool: "worker", Device: "gpu0"}
		f.editClaim(func(claim *resourceapi.ResourceClaim) {
			claim.Status.Allocation, claim.Status.Devices = allocationOf("share-1", "share-2"), append(claim.Status.Devices, foreign)
			results := &claim.Status.Allocation.Devices.Results
			*results = append(*results, resourceapi.DeviceRequestAllocationResult{Driver: foreign.Driver, Device: foreign.Device})
		})
		f.record.Shares = append(recordOf("share-2", mask.Of(8)).Shares, f.record.Shares...)
		f.start()
		var got []string
		for _, d := range f.claim().Status.Devices[1:] {
			got = append(got, strings.Join([]string{d.Driver, d.Pool, d.Device, *d.ShareID}, " "))
		}
		f.equal("the other driver's entry", f.claim().Status.Devices[0], foreign)
		f.equal("entries", got, []string{"dra.numa worker numa0 share-1", "dra.numa worker numa1 share-2"})
		f.equal("CPUs", []string{f.data(1).CPUs, f.data(2).CPUs}, []string{"2-3", "8"})
	})
	run(t, "the first write after prepare waits a second", func(f *fixture) {
		f.TrackPrepared(f.record, nil)
		f.wait(time.Second - time.Millisecond)
		f.equal("calls within the second", len(f.api.Actions()), 0)
		f.wait(time.Millisecond)
		f.equal("CPUs", f.data(0).CPUs, "2-3")
	})
	run(t, "the first write does not wait once a container has started", func(f *fixture) {
		f.TrackPrepared(f.record, nil)
		f.SetOwner(claimUID, appPod)
		f.wait(0)
		f.equal("owner", f.data(0).Owner, "app")
	})
	run(t, "repeating what the Reporter knows costs no call", func(f *fixture) {
		report := func() {
			f.start()
			f.SetFence(claimUID, "main", Fence{Kind: v1alpha1.FencePartition})
			f.SetWarning(claimUID, v1alpha1.ReasonCPUOffline, "CPU 2")
			f.SetWarning(claimUID, v1alpha1.ReasonSqueezed, "")
			f.settle()
		}
		report()
		f.api.ClearActions()
		report()
		f.equal("calls", len(f.api.Actions()), 0)
	})
	run(t, "a restarted daemon does not write a status that is up to date", func(f *fixture) {
		f.start()
		f.api.ClearActions()
		restarted := New("worker", f.api, f.log, metrics.New())
		restarted.Track(f.record)
		restarted.SetOwner(claimUID, appPod)
		go func() { f.must(restarted.Run(f.t.Context())) }()
		f.settle()
		f.equal("reads and writes", []int{f.calls("get", "resourceclaims"), f.calls("patch", "resourceclaims")}, []int{1, 0})
	})
}

func TestWarnings(t *testing.T) {
	const offline, drift = v1alpha1.ReasonCPUOffline, v1alpha1.ReasonDriftRepaired
	for _, tc := range []struct {
		name              string
		report            func(r *Reporter)
		reasons, degraded string
		events            []string
	}{
		{
			name:    "a lasting problem degrades the claim, and is sent once",
			report:  func(r *Reporter) { r.SetWarning(claimUID, offline, "CPU 2"); r.SetWarning(claimUID, offline, "CPU 2") },
			reasons: "CPUOffline", degraded: "True CPUOffline CPU 2", events: []string{"CPUOffline: CPU 2"},
		},
		{
			name:    "a new message replaces the old message, and is sent too",
			report:  func(r *Reporter) { r.SetWarning(claimUID, offline, "CPU 2"); r.SetWarning(claimUID, offline, "CPU 3") },
			reasons: "CPUOffline", degraded: "True CPUOffline CPU 3", events: []string{"CPUOffline: CPU 2", "CPUOffline: CPU 3"},
		},
		{
			name: "an empty message removes the warning from the stored status",
			report: func(r *Reporter) {
				r.SetWarning(claimUID, offline, "CPU 2")
				synctest.Wait()
				r.SetWarning(claimUID, offline, "")
			},
			degraded: "False AsRequested", events: []string{"CPUOffline: CPU 2"},
		},
		{
			name: "an incident is sent every time, and a repair does not degrade the claim",
			report: func(r *Reporter) {
				r.EmitWarning(claimUID, drift, "cpu.max")
				r.EmitWarning(claimUID, drift, "cpu.max")
			},
			reasons: "DriftRepaired", degraded: "False AsRequested", events: []string{"DriftRepaired: cpu.max", "DriftRepaired: cpu.max"},
		},
		{
			name: "the condition has the first warning that degrades the claim",
			report: func(r *Reporter) {
				r.EmitWarning(claimUID, v1alpha1.ReasonRecovered, "rebuilt")
				r.SetWarning(claimUID, offline, "CPU 2")
				r.SetWarning(claimUID, v1alpha1.ReasonSqueezed, "rationed")
			},
			reasons: "Recovered CPUOffline Squeezed", degraded: "True CPUOffline CPU 2",
			events: []string{"Recovered: rebuilt", "CPUOffline: CPU 2", "Squeezed: rationed"},
		},
		{
			name:     "a refused pod gets an Event, and the status stays as it is",
			report:   func(r *Reporter) { r.EmitClaimInUse(claimRef, appPod, errors.New("pod old has it")) },
			degraded: "False AsRequested", events: []string{"ClaimInUse: pod app must wait: pod old has it"},
		},
	} {
		run(t, tc.name, func(f *fixture) {
			f.start()
			tc.report(f.Reporter)
			f.settle()
			f.equal("warnings", f.reasons(), tc.reasons)
			f.equal("Degraded", f.condition(v1alpha1.ConditionDegraded), tc.degraded)
			f.equal("Events", f.log.events, toClaimAndPod(tc.events...))
			f.equal("the counter", f.metric("dranuma_warnings_total"), len(tc.events))
		})
	}

	notIdeal := []v1alpha1.Warning{{Reason: v1alpha1.ReasonPlacementNotIdeal, Message: "2 caches"}}
	run(t, "prepare sends the placement's warnings to the pods that the claim is reserved for", func(f *fixture) {
		f.record.Shares[0].Warnings = notIdeal
		f.TrackPrepared(f.record, f.claim().Status.ReservedFor)
		f.settle()
		f.equal("warnings", f.data(0).Warnings, notIdeal)
		f.equal("Events", f.log.events, toClaimAndPod("PlacementNotIdeal: 2 caches"))
	})
	run(t, "a restarted daemon does not send the placement's warnings again", func(f *fixture) {
		f.record.Shares[0].Warnings = notIdeal
		f.start()
		f.equal("warnings", f.data(0).Warnings, notIdeal)
		f.equal("Events", f.log.events, []string(nil))
	})
	run(t, "only the claim gets the Event while it has no owner", func(f *fixture) {
		f.Track(f.record)
		f.SetWarning(claimUID, offline, "CPU 2")
		f.equal("Events", f.log.events, []string{"ResourceClaim/numa CPUOffline: CPU 2"})
	})
	run(t, "a long message is cut between characters, and in the status only", func(f *fixture) {
		long := "x" + strings.Repeat("é", maxMessage)
		f.start()
		f.SetWarning(claimUID, offline, long)
		f.settle()
		f.equal("message", f.data(0).Warnings[0].Message, long[:maxMessage+1-utf8.RuneLen('é')]+"…")
		f.equal("Events", f.log.events, toClaimAndPod("CPUOffline: "+long))
	})
}

func TestFences(t *testing.T) {
	const noContainer = "no container runs with the request"
	partition, obstructed := Fence{Kind: v1alpha1.FencePartition}, Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: "the kernel is old"}
	weak := []string{"WeakFence: request main: processes outside pods can run on its CPUs, because the kernel is old"}
	for _, tc := range []struct {
		name, request string
		fences        []Fence
		want          Fence
		events        []string
	}{
		{name: "a partition needs no reason", request: "main", fences: []Fence{partition}, want: partition},
		{name: "an obstacle is shown, and sent once", request: "main", fences: []Fence{obstructed, obstructed}, want: obstructed, events: weak},
		{name: "a partition ends the obstacle", request: "main", fences: []Fence{obstructed, partition}, want: partition, events: weak},
		{
			name: "the partition ends with its container", request: "main", fences: []Fence{partition, {Kind: v1alpha1.FenceCPUSet}},
			want: Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: noContainer},
		},
		{
			name: "another request's fence does not count", request: "other", fences: []Fence{partition},
			want: Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: noContainer},
		},
	} {
		run(t, tc.name, func(f *fixture) {
			f.record.Shares[0].Request = "main/subrequest"
			f.start()
			for _, fence := range tc.fences {
				f.SetFence(claimUID, tc.request, fence)
				f.settle()
			}
			f.equal("fence", Fence{Kind: f.data(0).Fence, Obstacle: f.data(0).FenceReason}, tc.want)
			f.equal("Degraded", f.condition(v1alpha1.ConditionDegraded), "False AsRequested")
			f.equal("Events", f.log.events, toClaimAndPod(tc.events...))
		})
	}
}

func TestForget(t *testing.T) {
	run(t, "a write that is still waiting is dropped", func(f *fixture) {
		f.TrackPrepared(f.record, nil)
		f.Forget(claimUID)
		f.settle()
		f.equal("calls", len(f.api.Actions()), 0)
	})
	run(t, "later reports are ignored", func(f *fixture) {
		f.start()
		f.api.ClearActions()
		f.Forget(claimUID)
		f.SetOwner(claimUID, Pod{Name: "late"})
		f.SetFence(claimUID, "main", Fence{Kind: v1alpha1.FenceCPUSet, Obstacle: "late"})
		f.SetWarning(claimUID, v1alpha1.ReasonCPUOffline, "late")
		f.EmitWarning(claimUID, v1alpha1.ReasonDriftRepaired, "late")
		f.CheckPodSpecs([]grant.ClaimRef{claimRef})
		f.settle()
		f.equal("calls", len(f.api.Actions()), 0)
		f.equal("Events", f.log.events, []string(nil))
	})
	run(t, "a claim that is prepared again starts without its old owner and warnings", func(f *fixture) {
		f.start()
		f.SetWarning(claimUID, v1alpha1.ReasonCPUOffline, "CPU 2")
		f.settle()
		f.Forget(claimUID)
		f.TrackPrepared(f.record, nil)
		f.settle()
		f.equal("owner and warnings", f.data(0).Owner+f.reasons(), "")
	})
	run(t, "a claim that is forgotten while its pod is read gets no status", func(f *fixture) {
		f.api.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			f.Forget(claimUID)
			return false, nil, nil
		})
		f.start()
		f.equal("writes", f.calls("patch", "resourceclaims"), 0)
	})
}

func TestClaimThatNoLongerMatchesItsRecordGetsNoStatus(t *testing.T) {
	for _, tc := range []struct {
		name    string
		edit    func(*resourceapi.ResourceClaim)
		signals int
	}{
		{name: "deleted", edit: nil},
		{name: "replaced by a claim of the same name", edit: func(c *resourceapi.ResourceClaim) { c.UID = "another" }},
		{name: "deallocated", edit: func(c *resourceapi.ResourceClaim) { c.Status.Allocation = nil }},
		{
			name: "allocated again, which is signalled", signals: 1,
			edit: func(c *resourceapi.ResourceClaim) { c.Status.Allocation = allocationOf("share-2") },
		},
	} {
		run(t, tc.name, func(f *fixture) {
			if tc.edit == nil {
				f.must(f.api.Tracker().Delete(claims, namespace, claimRef.Name))
			} else {
				f.editClaim(tc.edit)
			}
			f.Track(f.record)
			f.settle()
			f.equal("calls, after one read", len(f.api.Actions()), 1)
			f.equal("signals", len(f.Reallocated()), tc.signals)
			f.equal("reallocated claims", len(f.TakeReallocated()), tc.signals)
			f.equal("reallocated claims, once taken", len(f.TakeReallocated()), 0)
			f.equal("errors", f.metric("dranuma_status_errors_total"), 0)
		})
	}
}

func TestNewRecordOfAReallocatedClaimIsWritten(t *testing.T) {
	run(t, "although nobody has received the signals", func(f *fixture) {
		f.start()
		f.editClaim(func(c *resourceapi.ResourceClaim) {
			c.Status.Allocation, c.Status.Devices = allocationOf("share-2"), nil
		})
		for _, message := range []string{"first", "second"} {
			f.EmitWarning(claimUID, v1alpha1.ReasonDriftRepaired, message)
			f.settle()
		}
		f.Track(recordOf("share-2", mask.Of(6, 7)))
		f.settle()
		f.equal("CPUs and owner", []string{f.data(0).CPUs, f.data(0).Owner}, []string{"6-7", "app"})
	})
}

func TestFailedWrite(t *testing.T) {
	down := apierrors.NewServiceUnavailable("down")
	for _, tc := range []struct {
		name, verb               string
		err                      error
		patches, updates, errors int
	}{
		{name: "a failed patch is counted, and tried again", verb: "patch", err: down, patches: 4, errors: 3},
		{name: "a failed read is counted, and tried again", verb: "get", err: down, patches: 1, errors: 3},
		{name: "a conflict is tried again, and not counted", verb: "patch", err: apierrors.NewConflict(claims.GroupResource(), "numa", nil), patches: 4},
		{name: "an invalid patch falls back to an update", verb: "patch", err: apierrors.NewInvalid(schema.GroupKind{}, "numa", nil), patches: 1, updates: 1},
		{name: "a forbidden patch falls back to an update", verb: "patch", err: apierrors.NewForbidden(claims.GroupResource(), "numa", nil), patches: 1, updates: 1},
	} {
		run(t, tc.name, func(f *fixture) {
			f.fail(tc.verb, "resourceclaims", 3, tc.err)
			f.Track(f.record)
			f.settle()
			f.equal("CPUs", f.data(0).CPUs, "2-3")
			f.equal("patches", f.calls("patch", "resourceclaims"), tc.patches)
			f.equal("updates", f.calls("update", "resourceclaims"), tc.updates)
			f.equal("errors", f.metric("dranuma_status_errors_total"), tc.errors)
		})
	}
	run(t, "a write that keeps failing is tried less and less often", func(f *fixture) {
		f.fail("patch", "resourceclaims", 1e6, down)
		f.Track(f.record)
		f.wait(time.Hour)
		f.api.ClearActions()
		f.wait(time.Hour)
		if got := f.calls("patch", "resourceclaims"); got == 0 || got > 30 {
			f.t.Errorf("%d attempts in the second hour, want from 1 to 30", got)
		}
	})
	// The fake API server ignores resource versions, so this test looks at the patch itself.
	run(t, "a patch has the version that was read, so that it cannot overwrite a newer claim", func(f *fixture) {
		f.Track(f.record)
		f.settle()
		actions := f.api.Actions()
		patch := actions[len(actions)-1].(clienttesting.PatchAction)
		var sent resourceapi.ResourceClaim
		f.must(json.Unmarshal(patch.GetPatch(), &sent))
		f.equal("subresource and version", []string{patch.GetSubresource(), sent.ResourceVersion}, []string{"status", "7"})
	})
}

func TestPodSpecCheck(t *testing.T) {
	resized := []grant.ClaimRef{claimRef}
	run(t, "a pod that requests too little is warned before it owns the claim", func(f *fixture) {
		f.storePod(appPod.UID, "0", "numa")
		f.Track(f.record)
		f.settle()
		f.equal("warnings", f.reasons(), "Unaccounted")
		f.equal("Degraded", f.condition(v1alpha1.ConditionDegraded), "False AsRequested")
		f.equal("Events", f.log.events, toClaimAndPod("Unaccounted: "+f.data(0).Warnings[0].Message))
	})
	run(t, "a resize sets a warning, and undoing the resize removes the warning", func(f *fixture) {
		f.storePod(appPod.UID, "2", "numa")
		f.start()
		f.equal("warnings at first", f.reasons(), "")
		for _, step := range [][2]string{{"3", "ClaimMismatch"}, {"2", ""}} {
			f.storePod(appPod.UID, step[0], "numa")
			f.CheckPodSpecs(resized)
			f.settle()
			f.equal("warnings with "+step[0]+" CPUs", f.reasons(), step[1])
		}
	})
	run(t, "the pod is not read again for other changes", func(f *fixture) {
		f.storePod(appPod.UID, "2", "numa")
		f.start()
		f.SetWarning(claimUID, v1alpha1.ReasonCPUOffline, "CPU 2")
		f.settle()
		f.equal("reads", f.calls("get", "pods"), 1)
	})
	run(t, "a resize while the pod is read causes another read", func(f *fixture) {
		resize := sync.OnceFunc(func() { f.CheckPodSpecs(resized) })
		f.api.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			resize()
			return false, nil, nil
		})
		f.start()
		f.equal("reads", f.calls("get", "pods"), 2)
	})
	run(t, "the pod's other claims count too", func(f *fixture) {
		other := recordOf("share-9", mask.Of(9))
		other.UID, other.Name = "other-uid", "other"
		f.Track(other)
		f.storePod(appPod.UID, "3", "numa", "other")
		f.start()
		f.equal("warnings", f.reasons(), "")
	})
	run(t, "another pod with the same name is not checked", func(f *fixture) {
		f.storePod("another", "3", "numa")
		f.start()
		f.equal("warnings", f.reasons(), "")
	})
	run(t, "a failed read of the pod does not hold up the status, and is tried again", func(f *fixture) {
		f.storePod(appPod.UID, "3", "numa")
		f.fail("get", "pods", 1, apierrors.NewServiceUnavailable("down"))
		f.Track(f.record)
		f.wait(0)
		f.equal("warnings at first", f.reasons(), "")
		f.settle()
		f.equal("warnings", f.reasons(), "ClaimMismatch")
	})
	run(t, "a forbidden read of the pod is not tried again", func(f *fixture) {
		f.fail("get", "pods", 9, apierrors.NewForbidden(pods.GroupResource(), "app", nil))
		f.start()
		f.equal("reads", f.calls("get", "pods"), 1)
		f.equal("CPUs", f.data(0).CPUs, "2-3")
	})
}

func TestNodeWarnings(t *testing.T) {
	for _, tc := range []struct {
		name           string
		messages, sent []string
		gauge          int
	}{
		{name: "no problem sends nothing", messages: []string{""}},
		{name: "a lasting problem is sent once", messages: []string{"a", "a"}, sent: []string{"a"}, gauge: 1},
		{name: "a new message is sent too", messages: []string{"a", "b"}, sent: []string{"a", "b"}, gauge: 1},
		{name: "an empty message resets the gauge", messages: []string{"a", ""}, sent: []string{"a"}},
		{name: "a problem that comes back is sent again", messages: []string{"a", "", "a"}, sent: []string{"a", "a"}, gauge: 1},
	} {
		run(t, tc.name, func(f *fixture) {
			for _, message := range tc.messages {
				f.SetNodeWarning(quiet(f.t), v1alpha1.ReasonChangePending, message)
				f.SetNodeWarning(quiet(f.t), v1alpha1.ReasonPublishFailed, "")
			}
			var want []string
			for _, message := range tc.sent {
				want = append(want, "Node/worker ChangePending: "+message)
			}
			f.equal("Events", f.log.events, want)
			f.equal("the gauge", f.metric("dranuma_node_warning"), tc.gauge)
			f.equal("the counter", f.metric("dranuma_warnings_total"), len(want))
		})
	}
}

// quiet returns the test's context, with a logger that discards everything.
func quiet(t *testing.T) context.Context { return klog.NewContext(t.Context(), klog.Logger{}) }

func TestASlowClaimDoesNotHoldUpAnother(t *testing.T) {
	run(t, "the kubelet does not answer", func(f *fixture) {
		slowClaim, slow := f.claim(), recordOf("share-1", mask.Of(4, 5))
		slow.UID, slow.Name = "slow-uid", "slow"
		slowClaim.UID, slowClaim.Name = types.UID(slow.UID), slow.Name
		f.must(f.api.Tracker().Add(slowClaim))
		f.storePod(appPod.UID, "4", claimRef.Name, slow.Name)
		f.Misaligned = func(ctx context.Context, _ *corev1.Pod, claim *resourceapi.ResourceClaim) (string, error) {
			if claim.Name == slow.Name {
				<-ctx.Done()
			}
			return "", nil
		}
		f.Track(slow)
		f.wait(time.Second)
		f.Track(f.record)
		f.wait(time.Second)
		f.equal("the other claim's entries", len(f.claim().Status.Devices), 1)
	})
}
