package integration

import (
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func (n *node) createClaim(name string, requests ...resourceapi.DeviceRequest) {
	n.t.Helper()
	n.createClaimFor(name, resourceapi.DeviceClaim{Requests: requests})
}

func (n *node) createClaimFor(name string, devices resourceapi.DeviceClaim) {
	n.t.Helper()
	_, err := n.cluster.Client.ResourceV1().ResourceClaims(n.Name).Create(n.t.Context(), &resourceapi.ResourceClaim{
		Name: name,
		Spec: resourceapi.ResourceClaimSpec{Devices: devices},
	}, metav1.CreateOptions{})
	must(n.t, err)
}

func (n *node) claim(name string) *resourceapi.ResourceClaim {
	n.t.Helper()
	claim, err := n.cluster.Client.ResourceV1().ResourceClaims(n.Name).Get(n.t.Context(), name, metav1.GetOptions{})
	must(n.t, err)
	return claim
}

func (n *node) awaitDeallocation(name string) {
	n.t.Helper()
	eventually(n.t, func() error {
		if n.claim(name).Status.Allocation != nil {
			return fmt.Errorf("claim %s is still allocated", name)
		}
		return nil
	})
}

// createPod creates a pod that the scheduler may put on this node only.
func (n *node) createPod(object *corev1.Pod) {
	n.t.Helper()
	object.Spec.NodeSelector = map[string]string{corev1.LabelHostname: n.Name}
	_, err := n.cluster.Client.CoreV1().Pods(n.Name).Create(n.t.Context(), object, metav1.CreateOptions{})
	must(n.t, err)
}

func (n *node) deletePod(name string) {
	n.t.Helper()
	must(n.t, n.cluster.Client.CoreV1().Pods(n.Name).Delete(n.t.Context(), name, *metav1.NewDeleteOptions(0)))
}

// awaitScheduler waits for the scheduler's verdict on a pod to be want.
func (n *node) awaitScheduler(name string, want corev1.ConditionStatus) (object *corev1.Pod) {
	n.t.Helper()
	eventually(n.t, func() (err error) {
		if object, err = n.cluster.Client.CoreV1().Pods(n.Name).Get(n.t.Context(), name, metav1.GetOptions{}); err != nil {
			return err
		}
		if verdict(object) != want {
			return fmt.Errorf("pod %s has conditions %+v, want PodScheduled to be %s", name, object.Status.Conditions, want)
		}
		return nil
	})
	return object
}

// verdict is True for a bound pod, False for one that fits nowhere, and otherwise Unknown.
func verdict(object *corev1.Pod) corev1.ConditionStatus {
	switch {
	case object.Spec.NodeName != "":
		return corev1.ConditionTrue
	case slices.ContainsFunc(object.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }):
		return corev1.ConditionFalse
	default:
		return corev1.ConditionUnknown
	}
}

// schedule creates a pod, and returns it once it is bound.
func (n *node) schedule(object *corev1.Pod) *corev1.Pod {
	n.t.Helper()
	n.createPod(object)
	return n.awaitScheduler(object.Name, corev1.ConditionTrue)
}

// allocate returns a new claim that is allocated, but not prepared.
func (n *node) allocate(name string, a amounts) *resourceapi.ResourceClaim {
	n.t.Helper()
	n.createClaim(name, request("main", a))
	n.schedule(pod(name, container("app", name)))
	return n.claim(name)
}

// admit prepares a bound pod's claims, and runs its sandbox.
func (n *node) admit(bound *corev1.Pod) *fakenode.Pod {
	n.t.Helper()
	admitted, err := n.Kubelet.Admit(n.t.Context(), bound)
	must(n.t, err)
	return admitted
}

// start starts a container, and reports that in the pod's status. Like the kubelet, it goes on if the pod's object
// or the API server is gone.
func (n *node) start(p *fakenode.Pod, name string) *fakenode.Container {
	n.t.Helper()
	c, err := p.Start(n.t.Context(), name)
	must(n.t, err)
	if err := p.ReportStatus(n.t.Context()); err != nil {
		n.t.Log(err)
	}
	return c
}

func (n *node) restart(p *fakenode.Pod, name string) *fakenode.Container {
	n.t.Helper()
	must(n.t, p.Exit(n.t.Context(), name))
	return n.start(p, name)
}

// run takes a pod as far as the start of its first regular container.
func (n *node) run(object *corev1.Pod) (*fakenode.Pod, *fakenode.Container) {
	n.t.Helper()
	p := n.admit(n.schedule(object))
	return p, n.start(p, object.Spec.Containers[0].Name)
}

// runHolder runs a pod whose container "app" has a claim of the pod's name.
func (n *node) runHolder(name string, a amounts) (*fakenode.Pod, *fakenode.Container) {
	n.t.Helper()
	n.createClaim(name, request("main", a))
	return n.run(pod(name, container("app", name)))
}

// runClaim is runHolder for any claim.
func (n *node) runClaim(name string, devices resourceapi.DeviceClaim) (*fakenode.Pod, *fakenode.Container) {
	n.t.Helper()
	n.createClaimFor(name, devices)
	return n.run(pod(name, container("app", name)))
}

// runOrdinary runs a pod without claims.
func (n *node) runOrdinary(name string) *fakenode.Container {
	n.t.Helper()
	_, c := n.run(pod(name, container(name)))
	return c
}

// end terminates a pod on the node, and then deletes it.
func (n *node) end(p *fakenode.Pod) {
	n.t.Helper()
	must(n.t, p.Terminate(n.t.Context()))
	n.deletePod(p.Object.Name)
}

// report is what a claim's status says about one allocation result.
type report struct {
	v1alpha1.DeviceStatus
	conditions []metav1.Condition
}

// awaitReport waits until the status of a request's first result passes check.
func (n *node) awaitReport(claimName, requestName string, check func(report) bool) (r report) {
	n.t.Helper()
	eventually(n.t, func() (err error) {
		if r, err = reportOf(n.claim(claimName), requestName); err == nil && !check(r) {
			return fmt.Errorf("claim %s reports %+v", claimName, r)
		}
		return err
	})
	return r
}

// reportedCPUs returns the CPUs of a request according to its claim's status.
func (n *node) reportedCPUs(claimName, requestName string) mask.Set {
	n.t.Helper()
	return mask.MustParse(n.awaitReport(claimName, requestName, func(report) bool { return true }).CPUs)
}

func reportOf(claim *resourceapi.ResourceClaim, requestName string) (report, error) {
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Request != requestName || result.ShareID == nil {
			continue
		}
		for _, device := range claim.Status.Devices {
			if device.ShareID != nil && *device.ShareID == string(*result.ShareID) && device.Data != nil {
				r := report{conditions: device.Conditions}
				err := json.Unmarshal(device.Data.Raw, &r.DeviceStatus)
				return r, err
			}
		}
	}
	return report{}, fmt.Errorf("claim %s has no status for request %s", claim.Name, requestName)
}

// awaitEvent returns the message of an Event on a claim.
func (n *node) awaitEvent(claimName string, reason v1alpha1.Reason) string {
	n.t.Helper()
	return n.awaitEventOn("ResourceClaim", claimName, reason)
}

// awaitEventOn is awaitEvent for any object of the node's namespace.
func (n *node) awaitEventOn(kind, name string, reason v1alpha1.Reason) (message string) {
	n.t.Helper()
	selector := fmt.Sprintf("involvedObject.kind=%s,involvedObject.name=%s,reason=%s", kind, name, reason)
	eventually(n.t, func() error {
		events, err := n.cluster.Client.CoreV1().Events(n.Name).List(n.t.Context(), metav1.ListOptions{FieldSelector: selector})
		if err != nil {
			return err
		}
		if len(events.Items) == 0 {
			return fmt.Errorf("no Event matches %s", selector)
		}
		message = events.Items[0].Message
		return nil
	})
	return message
}
