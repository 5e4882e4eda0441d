package integration

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
	"github.com/dranuma/dranuma/test/testbed/boutique"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// boutiquePods includes a second replica of redis.
const boutiquePods = 27

// TestNetwork takes one cluster through the life of network-aware placement, in order.
func TestNetwork(t *testing.T) {
	t.Parallel()
	n := &network{controlled: installController(t), test: t}
	must(t, boutique.CreateNodes(t.Context(), n.Client, boutique.Nodes(boutique.NodesPerZone)))
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"a pod goes even without the CRDs", n.testNoCRDs},
		{"a CRD that is there already is left alone", n.testForeignCRD},
		{"a first rollout fills one region despite a crash", n.testRollout},
		{"status", n.testStatus},
		{"scaling up stays there", n.testScaling},
		{"a bound that cannot be met is told", n.testBounds},
		{"no bound keeps a pod from its volume", n.testVolume},
		{"an exhausted link is avoided", n.testLink},
		{"the example gets what it describes", n.testExample},
		{"a pod whose affinity is refused goes without", n.testRefusal},
		{"no pod is a hostage", n.testHostages},
		{"turning it off lifts the gates", n.testTurningOff},
		{"uninstalling lifts the gates, and keeps the groups", n.testUninstalling},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func (n *network) testNoCRDs(t *testing.T) {
	n.turnOn(t, "--set=networkAware.installCRDs=false")
	n.restart("--network-timeout=1s")
	namespace := n.namespace(t, "no-crds")
	bound := member("bound", "server", "")
	bound.Spec.NodeName = "west-1-node-0"
	n.create(t, namespace, member("client", "client", ""), bound)
	n.awaitBound(t, namespace, 2)
	n.awaitEvent(t, namespace, "client", "NetworkNoGroup", "no CRD")
}

// testForeignCRD installs one like upstream's, which has no status subresource.
func (n *network) testForeignCRD(t *testing.T) {
	ours, err := os.ReadFile(filepath.Join(programs.Root(), fakenode.Chart, "files", "networktopology.crd.yaml"))
	must(t, err)
	n.applyText(t, metav1.NamespaceDefault, strings.Replace(string(ours), "    subresources:\n      status: {}\n", "", 1))

	n.upgrade(t, "--set=networkAware.installCRDs=true")
	crds, err := n.Kubectl(t.Context(), "get", "crds", "--output",
		`jsonpath={range .items[*]}{.spec.names.kind}:{.metadata.labels.app\.kubernetes\.io/managed-by}:{.spec.versions[0].subresources} {end}`)
	must(t, err)
	equal(t, "CRDs", strings.TrimSpace(crds), `AppGroup:Helm:{"status":{}} NetworkTopology::`)
	n.apply(t, metav1.NamespaceDefault, boutique.NetworkTopology(metav1.NamespaceDefault))
	n.restart()
}

// rollOut creates the Deployments against the group's order.
func (n *network) rollOut(t *testing.T, namespace string) {
	t.Helper()
	n.apply(t, n.namespace(t, namespace), boutique.AppGroup(namespace))
	for _, service := range slices.Backward(boutique.Services) {
		_, err := n.Client.AppsV1().Deployments(namespace).Create(t.Context(), service.Deployment(namespace), metav1.CreateOptions{})
		must(t, err)
	}
}

func (n *network) scale(t *testing.T, namespace, selector string, replicas int) {
	t.Helper()
	_, err := n.Client.AppsV1().Deployments(namespace).Patch(t.Context(), selector+"-deployment", types.MergePatchType,
		fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas), metav1.PatchOptions{})
	must(t, err)
}

// fillsOneRegion wants pods that fit no zone in both zones of a region, all steered once.
func fillsOneRegion(t *testing.T, pods map[string]corev1.Pod) {
	t.Helper()
	if zones := spread(pods, corev1.LabelTopologyZone); len(zones) != 2 || len(spread(pods, corev1.LabelTopologyRegion)) != 1 {
		t.Errorf("the pods are in the zones %v, want the two of one region", zones)
	}
	for name, object := range pods {
		equal(t, "whether "+name+" knows its peers", object.Annotations[v1alpha1.AnnotationPeers] != "", true)
		if affinity := object.Spec.Affinity; affinity != nil && len(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution) > 4 {
			t.Errorf("%s has the terms of more than one decision: %v", name, affinity)
		}
	}
}

func (n *network) testRollout(t *testing.T) {
	n.rollOut(t, "shop")
	n.awaitBound(t, "shop", 1)
	n.releaser.Kill()
	// However far the rollout got, this pod is left to the next leader.
	n.scale(t, "shop", "redis", 2)
	eventually(t, func() error {
		pods := n.pods(t, "shop")
		if len(pods) < boutiquePods || !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return len(p.Spec.SchedulingGates) > 0 }) {
			return errors.New("pods are missing, or none is gated")
		}
		return nil
	})
	n.restart()
	pods := n.awaitBound(t, "shop", boutiquePods)
	fillsOneRegion(t, pods)
	for _, object := range pods {
		if object.Labels[v1alpha1.LabelWorkload] == "redis" {
			equal(t, "the peers of redis, which calls nothing", object.Annotations[v1alpha1.AnnotationPeers], "cart")
		}
	}
	eventually(t, n.releaser.shows("/metrics", "dranuma_network_gated_pods 0\n"))
	must(t, n.releaser.shows("/metrics", `dranuma_network_releases_total{reason="NetworkBoundsUnmet"} 0`)())
}

func (n *network) testStatus(t *testing.T) {
	running := n.pods(t, "shop")[0]
	running.Status.Phase = corev1.PodRunning
	_, err := n.Client.CoreV1().Pods("shop").UpdateStatus(t.Context(), &running, metav1.UpdateOptions{})
	must(t, err)
	var group diktyo.AppGroup
	var topology diktyo.NetworkTopology
	eventually(t, func() error {
		n.fetch(t, "shop", boutique.GroupName, &group)
		n.fetch(t, metav1.NamespaceDefault, diktyo.DefaultTopology, &topology)
		if group.Status.RunningWorkloads != 1 || topology.Status.NodeCount != 4*boutique.NodesPerZone {
			return fmt.Errorf("the statuses are %+v and %+v", group.Status, topology.Status)
		}
		return nil
	})
	equal(t, "workloads in the order", len(group.Status.TopologyOrder), len(boutique.Services))
	equal(t, "the first", group.Status.TopologyOrder[0].Workload.Selector, "checkout")
	for _, time := range []metav1.Time{group.Status.ScheduleStartTime, group.Status.TopologyCalculationTime, topology.Status.WeightCalculationTime} {
		equal(t, "whether a time is missing", time.IsZero(), false)
	}
}

func (n *network) testScaling(t *testing.T) {
	var before, after diktyo.NetworkTopology
	n.fetch(t, metav1.NamespaceDefault, diktyo.DefaultTopology, &before)
	n.scale(t, "shop", "frontend", 8)
	fillsOneRegion(t, n.awaitBound(t, "shop", boutiquePods+4))
	n.empty(t, "shop")
	n.fetch(t, metav1.NamespaceDefault, diktyo.DefaultTopology, &after)
	equal(t, "the version of a topology that nobody changed", after.ResourceVersion, before.ResourceVersion)
}

// leaning returns a client that needs one of two zones, and would like the first.
func leaning(name string, zones ...string) *corev1.Pod {
	in := func(zones ...string) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: zones}}}
	}
	object := member(name, "client", "")
	object.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution:  &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{in(zones...)}},
		PreferredDuringSchedulingIgnoredDuringExecution: slices.Repeat([]corev1.PreferredSchedulingTerm{{Weight: 100, Preference: in(zones[0])}}, 3),
	}}
	return object
}

func (n *network) testBounds(t *testing.T) {
	namespace := n.namespace(t, "bounds")
	n.apply(t, namespace, pair("0", new(int64(5))))
	n.create(t, namespace, member("server", "server", "west-1"), member("far", "client", "east-1"), leaning("torn", "east-2", "west-2"))
	pods := n.awaitBound(t, namespace, 3)
	n.awaitEvent(t, namespace, "server", "NetworkNoPeer")
	n.awaitEvent(t, namespace, "torn", "NetworkSteered", "within the bounds")
	n.awaitEvent(t, namespace, "far", "NetworkBoundsUnmet", "maxNetworkCost")
	equal(t, "the zone that its own rule and the bound leave", labelOfNode(pods["torn"], corev1.LabelTopologyZone), "west-2")
}

const volumeInTheEast = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: east}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /data}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [east-2]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
`

func (n *network) testVolume(t *testing.T) {
	n.applyText(t, "bounds", volumeInTheEast)
	_, err := n.Kubectl(t.Context(), "wait", "--namespace=bounds", "--for=jsonpath={.status.phase}=Bound", "persistentvolumeclaim/data")
	must(t, err)
	stateful := member("stateful", "client", "")
	stateful.Spec.Volumes = []corev1.Volume{{Name: "data",
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}
	n.create(t, "bounds", stateful)
	equal(t, "the zone", labelOfNode(n.awaitBound(t, "bounds", 4)["stateful"], corev1.LabelTopologyZone), "east-2")
}

func (n *network) testLink(t *testing.T) {
	first, second := n.namespace(t, "first"), n.namespace(t, "second")
	n.apply(t, first, pair("8Gi", nil))
	n.apply(t, second, pair("3Gi", nil))
	n.create(t, first, member("server", "server", "west-1"), leaning("client", "west-2", "west-1"))
	equal(t, "the zone with the link free", labelOfNode(n.awaitBound(t, first, 2)["client"], corev1.LabelTopologyZone), "west-2")

	n.restart()
	eventually(t, n.releaser.shows("/metrics", `left{from="west-2",scope="zone",to="west-1",topology_namespace="default"} 2.147483648e+09`))
	n.create(t, second, member("server", "server", "west-1"), leaning("client", "west-2", "west-1"), member("stubborn", "client", "west-2"))
	equal(t, "the zone with the link taken", labelOfNode(n.awaitBound(t, second, 3)["client"], corev1.LabelTopologyZone), "west-1")
	n.awaitEvent(t, second, "stubborn", "NetworkBoundsUnmet", "minBandwidth needs 3Gi", "2Gi left")
}

func (n *network) testExample(t *testing.T) {
	namespace := n.namespace(t, networkExample)
	must(t, n.Apply(t.Context(), namespace, filepath.Join("demo", "examples", networkExample)))
	pods := n.awaitBound(t, namespace, 4)
	equal(t, "number of zones", len(spread(pods, corev1.LabelTopologyZone)), 1)
	for name, object := range pods {
		if object.Labels[v1alpha1.LabelWorkload] == "cache" {
			n.awaitEvent(t, namespace, name, "NetworkSteered")
		}
	}
}

const noAffinityPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-affinity}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: policed}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  validations: [{expression: "!has(object.spec.affinity)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-affinity}
spec: {policyName: no-affinity, validationActions: [Deny]}
`

func (n *network) testRefusal(t *testing.T) {
	namespace := n.namespace(t, "policed")
	n.applyText(t, namespace, noAffinityPolicy)
	n.apply(t, namespace, pair("0", new(int64(5))))
	eventually(t, func() error {
		if _, err := n.Client.CoreV1().Pods(namespace).Create(t.Context(), leaning("trial", "west-1"), dryRun); err == nil {
			return errors.New("the policy is not in force")
		}
		return nil
	})
	n.create(t, namespace, member("server", "server", "west-1"), member("client", "client", ""))
	n.awaitBound(t, namespace, 2)
	n.awaitEvent(t, namespace, "client", "NetworkUnsteered", "no-affinity")
}

func (n *network) testHostages(t *testing.T) {
	n.restart("--network-timeout=2s")
	victim, broken, unmapped := n.namespace(t, "victim"), n.namespace(t, "broken"), n.namespace(t, "unmapped")

	reaching := pair("0", new(int64(0)))
	reaching.Spec.Workloads[1].Workload.Namespace = victim
	n.apply(t, metav1.NamespaceDefault, reaching)
	misspelt := pair("0", nil)
	misspelt.Spec.TopologySortingAlgorithm = "Kahn"
	n.apply(t, broken, misspelt)
	other := boutique.NetworkTopology(unmapped)
	other.Spec.Weights[0].Name = "Measured"
	n.apply(t, unmapped, other)
	n.apply(t, unmapped, pair("0", new(int64(5))))

	n.create(t, metav1.NamespaceDefault, member("server", "server", "west-1"))
	n.create(t, victim, member("client", "client", ""))
	n.create(t, broken, member("client", "client", ""))
	n.create(t, unmapped, member("client", "client", ""))
	stray := pod("stray", container("app"))
	stray.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	n.create(t, "bounds", member("misnamed", "the-client", ""), queued("queued"), stray)

	equal(t, "the affinity from another namespace's group", n.awaitBound(t, victim, 1)["client"].Spec.Affinity, nil)
	n.awaitEvent(t, victim, "client", "NetworkNoGroup", `no AppGroup "pair" in this namespace`)
	n.awaitEvent(t, metav1.NamespaceDefault, "pair", "InvalidSpec", "other namespaces")
	n.awaitEvent(t, broken, "client", "NetworkNoGroup", "KahnSort")
	n.awaitEvent(t, broken, "pair", "InvalidSpec", "KahnSort")
	n.awaitEvent(t, unmapped, "client", "NetworkNoTopology", "UserDefined")
	n.awaitEvent(t, "bounds", "misnamed", "NetworkNoGroup", "not its name")
	n.awaitEvent(t, "bounds", "stray", "NetworkNoGroup", "no longer has the label")
	n.awaitEvent(t, "bounds", "queued", "NetworkTimeout", "another scheduling gate")
	n.onlyOtherGatesAreLeft(t, "bounds/queued")
}

// queued returns a client that some other controller holds too.
func queued(name string) *corev1.Pod {
	object := member(name, "client", "")
	object.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
	return object
}

func (n *network) onlyOtherGatesAreLeft(t *testing.T, names ...string) {
	t.Helper()
	got, want := map[string]string{}, map[string]string{}
	for _, name := range names {
		want[name] = "example.com/quota"
	}
	for _, object := range n.pods(t, metav1.NamespaceAll) {
		for _, gate := range object.Spec.SchedulingGates {
			got[object.Namespace+"/"+object.Name] += gate.Name
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the gates are %v, want %v", got, want)
	}
}

func (n *network) testTurningOff(t *testing.T) {
	n.releaser.Kill()
	n.create(t, "bounds", member("left", "client", ""), queued("left-queued"))
	n.helmWithHook(t, "upgrade", fakenode.Release, fakenode.Chart, "--reuse-values", "--set=networkAware.enabled=false")
	n.onlyOtherGatesAreLeft(t, "bounds/queued", "bounds/left-queued")
	roles, err := n.Kubectl(t.Context(), "get", "clusterroles", "--output=name", "--selector=app.kubernetes.io/instance="+fakenode.Release)
	must(t, err)
	equal(t, "roles of the feature in "+roles, strings.Count(roles, "network")+strings.Count(roles, "ungate"), 0)
}

func (n *network) testUninstalling(t *testing.T) {
	n.upgrade(t, "--set=networkAware.enabled=true")
	eventually(t, n.gates(t, 1))
	n.create(t, "bounds", member("last", "client", ""))
	n.helmWithHook(t, "uninstall", fakenode.Release)
	n.onlyOtherGatesAreLeft(t, "bounds/queued", "bounds/left-queued")
	var group diktyo.AppGroup
	n.fetch(t, "shop", boutique.GroupName, &group)
	equal(t, "workloads of the group", len(group.Spec.Workloads), len(boutique.Services))
}

func TestChartRendersNetworkAwarePlacement(t *testing.T) {
	t.Parallel()
	const on = "controller.enabled=true,networkAware.enabled=true"
	traces := []string{"CustomResourceDefinition", "diktyo", "--network", "ungate"}
	for _, test := range []struct {
		name, values string
		want, absent []string
	}{
		{"not by default", "controller.enabled=true", nil, traces},
		{"not for a release from before it", "controller.enabled=true,networkAware=null", nil, traces},
		{"for the daemon too", on, append(traces, "- --network-aware\n        - --http-address", "--network-timeout=1m"), nil},
		{"without CRDs", on + ",networkAware.installCRDs=false", []string{"gate.dra.numa"}, []string{"CustomResourceDefinition"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			manifest, err := render(t, "--is-upgrade", "--set="+test.values)
			must(t, err)
			mentions(t, manifest, test.want...)
			for _, word := range test.absent {
				equal(t, "mentions of "+word, strings.Count(manifest, word), 0)
			}
		})
	}
}
