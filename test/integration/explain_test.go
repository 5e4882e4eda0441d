package integration

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/kubectl/explain"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// explainRefused returns the explanation of a pod that the scheduler has turned down.
func (n *node) explainRefused(object *corev1.Pod, flags ...string) string {
	n.t.Helper()
	n.createPod(object)
	n.awaitScheduler(object.Name, corev1.ConditionFalse)
	return n.numa(1, append([]string{"explain", object.Name}, flags...)...).stdout
}

// awaitExplanation waits until a pod's explanation has an exit status and all the phrases.
func (n *node) awaitExplanation(status int, name string, phrases ...string) {
	n.t.Helper()
	eventually(n.t, func() error {
		a := n.runPlugin("kubectl-numa", "explain", "-n", n.Name, name)
		if a.status != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(a.stdout, phrase) }) {
			return fmt.Errorf("got status %d, want %d and %q in:\n%s", a.status, status, phrases, a.stdout)
		}
		return nil
	})
}

// within returns the node for use in a subtest.
func (n *node) within(t *testing.T) *node { return &node{Node: n.Node, t: t, cluster: n.cluster} }

func TestExplainNamesWhyAClaimDoesNotFit(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	// These leave 2 CPUs of numa0 and 4 of numa1.
	n.allocate("first", amounts{"cpu": "4"})
	n.allocate("second", amounts{"cpu": "4"})
	unknownClass := request("main", amounts{"cpu": "1"})
	unknownClass.Exactly.DeviceClassName = "dra.nuna"
	span := request("main", amounts{"cpu": "7"})
	span.Exactly.Count = 2

	for name, test := range map[string]struct {
		request resourceapi.DeviceRequest
		want    []string
	}{
		"too-large": {request("main", amounts{"cpu": "12"}),
			[]string{"TooLarge: needs 12 CPUs on one NUMA node; the most free is 4, on " + n.Name, "no NUMA node offers more than 8"}},
		"fragmented": {request("main", amounts{"cpu": "6"}),
			[]string{"Fragmented: needs 6 CPUs on one NUMA node; the most free is 4, on " + n.Name, "has 6 free in all"}},
		"too-wide":          {span, []string{"TooLarge: needs 7 CPUs on each of 2 NUMA nodes", "ending pods would not help"}},
		"full":              {request("main", amounts{"cpu": "8"}), []string{"NoRoom: needs 8 CPUs", "end a pod"}},
		"no-hugepage-pool":  {request("main", amounts{"hugepages1Gi": "1Gi"}), []string{"NoHugepagePool: ", "provision 1Gi pages"}},
		"misspelt-capacity": {request("main", amounts{"cpus": "1"}), []string{`MisspeltCapacity: there is no capacity "cpus"; write cpu`}},
		"unknown-class":     {unknownClass, []string{"UnknownClass: ", "did you mean dra.numa?"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := n.within(t)
			n.createClaim(name, test.request)
			mentions(t, n.explainRefused(pod(name, container("app", name))), append(test.want, "is Pending", "The scheduler says: ")...)
		})
	}
	t.Run("claims that fit only one at a time", func(t *testing.T) {
		n := n.within(t)
		n.createClaim("left", request("main", amounts{"cpu": "4"}))
		n.createClaim("right", request("main", amounts{"cpu": "4"}))
		mentions(t, n.explainRefused(pod("both", container("app", "left", "right"))), "left, right each fit alone, but not together")
	})
	t.Run("a selector that fails", func(t *testing.T) {
		n, failing := n.within(t), request("main", amounts{"cpu": "1"})
		failing.Exactly.Selectors = []resourceapi.DeviceSelector{{CEL: &resourceapi.CELDeviceSelector{Expression: `device.attributes["dra.numa"].sock == 0`}}}
		n.createClaim("failing", failing)
		n.createPod(pod("failing", container("app", "failing")))
		// The scheduler calls this an error of its own, and not Unschedulable.
		n.awaitExplanation(1, "failing", "AllocatorError: the selector ", "keeps the pod off all", `The scheduler says: running "DynamicResources" filter plugin`)
	})
	t.Run("a tenant is told what was not seen", func(t *testing.T) {
		n := n.within(t)
		a := n.numa(1, "explain", "too-large", n.tenant("resourceslices", "deviceclasses"))
		mentions(t, a.stdout, "needs 12 CPUs on one NUMA node")
		mentions(t, a.stderr, "less may be free", "may not list Nodes")
	})
}

func TestExplainNamesWhatComesBeforeAllocation(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{})
	n.createClaim("small", request("main", amounts{"cpu": "1"}))
	mentions(t, n.explainRefused(pod("driverless", container("app", "small"))), "NoDriver: ", "Nodes: "+n.Name+"\n")
	mentions(t, n.numa(0, "top", n.Name).stdout, n.Name+": no driver")
	mentions(t, n.explainRefused(pod("greedy", limited(container("app"), "100", "1Gi"))), "NoClaim: ", "Insufficient cpu")

	gated, claimless, templateless := pod("gated", container("app", "small")), pod("claimless", container("app", "absent")), pod("templateless", container("app"))
	gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.SchedulingGate}}
	templateless.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "numa", ResourceClaimTemplateName: new("absent")}}
	for object, want := range map[*corev1.Pod]string{
		gated:        "SchedulingGated: the scheduling gate " + v1alpha1.SchedulingGate,
		claimless:    "MissingClaim: there is no ResourceClaim absent",
		templateless: "MissingTemplate: there is no ResourceClaimTemplate absent",
	} {
		n.createPod(object)
		mentions(t, n.numa(1, "explain", "pod/"+object.Name).stdout, want)
	}
	mentions(t, n.numa(1, "explain", "driverless", n.tenant("namespaces")).stdout, "Unexamined: ", "The scheduler says: ")
	mentions(t, n.numa(2, "explain", "nobody").stderr, `"nobody" not found`)
}

func TestExplainFollowsAPodOntoItsNode(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	n.createClaim("small", request("main", amounts{"cpu": "1"}))
	mentions(t, n.explainRefused(pod("greedy", limited(container("app", "small"), "100", "1Gi"))), "NotTheClaims: ", "Insufficient cpu")

	n.createClaim("app", request("main", amounts{"cpu": "2", "memory": "1Gi"}))
	bound := n.schedule(pod("owner", limited(container("app", "app"), "2", "2Gi")))
	mentions(t, n.numa(1, "explain", "owner").stdout, "NotPrepared: ")

	app := n.start(n.admit(bound), "app")
	n.awaitReport("app", "main", func(r report) bool { return r.Owner != "" && r.warnsOnly(v1alpha1.ReasonMemoryExceedsClaim) })
	mentions(t, n.numa(0, "explain", "owner").stdout, "is placed on "+n.Name, app.FirstCPUs.String(), "MemoryExceedsClaim: ", "lower the pod's memory limits")

	n.admit(n.schedule(pod("successor", container("app", "app"))))
	mentions(t, n.numa(1, "explain", "successor").stdout, "ClaimInUse: the claim is owned by pod owner", "ResourceClaimTemplate")
	var decoded explain.Report
	must(t, json.Unmarshal([]byte(n.numa(1, "explain", "successor", "-o", "json").stdout), &decoded))
	equal(t, "the successor's state", decoded.State, explain.Blocked)
}

func TestExplainSaysWhichAlternativeAPodGot(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	for name, test := range map[string]struct{ first, want string }{
		"content":  {"2", "It got all that it asked for."},
		"fallback": {"12", "Fallback: it got the alternative small, because large did not fit"},
	} {
		n.createClaim(name, resourceapi.DeviceRequest{Name: "main", FirstAvailable: []resourceapi.DeviceSubRequest{
			subrequest("large", 1, amounts{"cpu": test.first}), subrequest("small", 1, amounts{"cpu": "2"}),
		}})
		n.admit(n.schedule(pod(name, limited(container("app", name), "2", "1Gi"))))
		n.awaitExplanation(0, name, test.want)
	}
}
