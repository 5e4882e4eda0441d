package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
	"github.com/dranuma/dranuma/test/testbed/boutique"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// network is a cluster of two regions and four zones. One replica serves its
// webhook and never leads, so that a test can end the one that releases pods.
type network struct {
	*controlled
	// test outlasts the subtests, as the replicas must.
	test     *testing.T
	releaser *replica
}

// turnOn enables the feature, and returns once pods are gated.
func (n *network) turnOn(t *testing.T, args ...string) {
	t.Helper()
	n.upgrade(t, append(args, "--set=networkAware.enabled=true")...)
	var err error
	n.deployment, err = n.Client.AppsV1().Deployments(fakenode.Release).Get(t.Context(), controllerName, metav1.GetOptions{})
	must(t, err)
	_, err = n.Client.CoordinationV1().Leases(fakenode.Release).Create(t.Context(), &coordinationv1.Lease{
		Name: controllerName,
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new("the test"), LeaseDurationSeconds: new(int32(3600)), RenewTime: new(metav1.NowMicro())},
	}, metav1.CreateOptions{})
	must(t, err)
	n.start(n.test, n.service)
	eventually(t, n.gates(t, 1))
}

// gates returns a check of how many gates a pod of a group is given.
func (n *network) gates(t *testing.T, want int) func() error {
	return func() error {
		admitted, err := n.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), member("trial", "client", ""), dryRun)
		if err == nil && len(admitted.Spec.SchedulingGates) != want {
			return fmt.Errorf("a pod of a group has the gates %v, want %d", admitted.Spec.SchedulingGates, want)
		}
		return err
	}
}

// restart kills the releasing replica, if there is one, and starts another.
func (n *network) restart(args ...string) {
	if n.releaser != nil {
		n.releaser.Kill()
	}
	n.releaser = n.start(n.test, "", append(args, "--leader-elect=false")...)
}

// namespace returns a new one, once pods can be created in it.
func (n *network) namespace(t *testing.T, name string) string {
	t.Helper()
	_, err := n.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{Name: name}, metav1.CreateOptions{})
	must(t, err)
	eventually(t, func() error {
		_, err := n.Client.CoreV1().Pods(name).Create(t.Context(), pod("trial", container("app")), dryRun)
		return err
	})
	return name
}

// empty frees the nodes and links that a namespace uses.
func (n *network) empty(t *testing.T, namespace string) {
	t.Helper()
	must(t, n.Client.AppsV1().Deployments(namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	eventually(t, func() error {
		if left := len(n.pods(t, namespace)); left > 0 {
			return fmt.Errorf("%d pods are left", left)
		}
		return nil
	})
}

// apply goes through kubectl, which refuses fields that a CRD lacks.
func (n *network) apply(t *testing.T, namespace string, object metav1.Object) {
	t.Helper()
	data, err := json.Marshal(object)
	must(t, err)
	n.applyText(t, namespace, string(data))
}

func (n *network) applyText(t *testing.T, namespace, manifest string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "manifest")
	must(t, os.WriteFile(path, []byte(manifest), 0o600))
	eventually(t, func() error { return n.Apply(t.Context(), namespace, path) }) // a new CRD takes a moment
}

// fetch reads an AppGroup or a NetworkTopology.
func (n *network) fetch(t *testing.T, namespace, name string, into metav1.Object) {
	t.Helper()
	kind := diktyo.AppGroups
	if _, ok := into.(*diktyo.NetworkTopology); ok {
		kind = diktyo.NetworkTopologies
	}
	data, err := n.Client.Discovery().RESTClient().Get().AbsPath("apis", kind.Group, kind.Version, "namespaces", namespace, kind.Resource, name).DoRaw(t.Context())
	must(t, err)
	must(t, json.Unmarshal(data, into))
}

func (n *network) create(t *testing.T, namespace string, pods ...*corev1.Pod) {
	t.Helper()
	for _, object := range pods {
		_, err := n.Client.CoreV1().Pods(namespace).Create(t.Context(), object, metav1.CreateOptions{})
		must(t, err)
	}
}

func (n *network) pods(t *testing.T, namespace string) []corev1.Pod {
	t.Helper()
	list, err := n.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	return list.Items
}

// awaitBound returns a namespace's pods once at least count have a node.
func (n *network) awaitBound(t *testing.T, namespace string, count int) (bound map[string]corev1.Pod) {
	t.Helper()
	eventually(t, func() error {
		bound = map[string]corev1.Pod{}
		for _, object := range n.pods(t, namespace) {
			if object.Spec.NodeName != "" {
				bound[object.Name] = object
			}
		}
		if len(bound) < count {
			return fmt.Errorf("%d pods have a node, want %d", len(bound), count)
		}
		return nil
	})
	return bound
}

// awaitEvent wants an Event about an object, whose message holds each of words.
func (n *network) awaitEvent(t *testing.T, namespace, name, reason string, words ...string) {
	t.Helper()
	eventually(t, func() error {
		events, err := n.Client.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		must(t, err)
		var seen []string
		for _, event := range events.Items {
			if event.Reason == reason {
				mentions(t, event.Message, words...)
				return nil
			}
			seen = append(seen, event.Reason+": "+event.Message)
		}
		return fmt.Errorf("%s has no Event %s, only %q", name, reason, seen)
	})
}

// helmWithHook runs a helm command that ends with the Job that lifts the gates. That Job must come after the webhook.
func (n *network) helmWithHook(t *testing.T, args ...string) {
	t.Helper()
	wait := startHelm(t, n.Cluster, args...)
	if args[0] == "uninstall" {
		must(t, runHook(t, n.Cluster, awaitHook(t, n.Cluster, "check-uninstall")))
	}
	hook := awaitHook(t, n.Cluster, "ungate")
	eventually(t, n.gates(t, 0))
	must(t, errors.Join(runHook(t, n.Cluster, hook), wait()))
}

// pair returns the group "pair", in which a client calls a server.
func pair(bandwidth string, maxCost *int64) *diktyo.AppGroup {
	server := diktyo.Workload{Kind: "Pod", Name: "the-server", Selector: "server"}
	return &diktyo.AppGroup{
		APIVersion: diktyo.AppGroupVersion.String(), Kind: "AppGroup",
		Name: "pair",
		Spec: diktyo.AppGroupSpec{NumMembers: 2, TopologySortingAlgorithm: diktyo.ReverseKahn, Workloads: []diktyo.Member{
			{Workload: server},
			{
				Workload:     diktyo.Workload{Kind: "Pod", Name: "the-client", Selector: "client"},
				Dependencies: []diktyo.Dependency{{Workload: server, MinBandwidth: resource.MustParse(bandwidth), MaxNetworkCost: maxCost}},
			},
		}},
	}
}

// member returns a pod of the group "pair" that insists on a zone, if one is given.
func member(name, workload, zone string) *corev1.Pod {
	object := pod(name, container("app"))
	object.Labels = map[string]string{v1alpha1.LabelAppGroup: "pair", v1alpha1.LabelWorkload: workload}
	if zone != "" {
		object.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: zone}
	}
	return object
}

// spread counts pods by a label of their nodes.
func spread(pods map[string]corev1.Pod, label string) map[string]int {
	counts := map[string]int{}
	for _, object := range pods {
		counts[labelOfNode(object, label)]++
	}
	return counts
}

func labelOfNode(object corev1.Pod, label string) string {
	for _, node := range boutique.Nodes(boutique.NodesPerZone) {
		if node.Name == object.Spec.NodeName {
			return node.Labels[label]
		}
	}
	return ""
}
