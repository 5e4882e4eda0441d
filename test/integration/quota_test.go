package integration

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const refuseUnaccounted = "unaccountedClaims: Refuse"

// Not parallel, because the example's pods select no node.
func TestQuotaExampleBindsClaims(t *testing.T) {
	var values struct{ NodeConfig v1alpha1.NodeConfig }
	data, err := os.ReadFile(filepath.Join(programs.Root(), "demo", "examples", quotaExample, "chart", "values.yaml"))
	must(t, errors.Join(err, yaml.UnmarshalStrict(data, &values)))
	n := newNode(t, shared, fakenode.Options{Config: nodeConfig("unaccountedClaims: " + string(values.NodeConfig.UnaccountedClaims))}).up()
	_, err = shared.Kubectl(t.Context(), "label", "namespace", n.Name, "example.com/strict-quota=true")
	must(t, err)
	// The API server refuses pods until the new quota has its status.
	eventually(t, func() error {
		return shared.Apply(t.Context(), n.Name, filepath.Join(programs.Root(), "demo", "examples", quotaExample))
	})

	equal(t, "CPUs of the pod that requests them", n.start(n.admit(n.awaitScheduler("quota", corev1.ConditionTrue)), "app").FirstCPUs.Len(), 3)
	short := n.awaitScheduler("quota-short", corev1.ConditionTrue)
	_, err = n.Kubelet.Admit(t.Context(), short)
	refused(t, err, "unaccountedClaims is Refuse", "{cpu: 3}")
	mentions(t, n.awaitEventOn("Pod", short.Name, v1alpha1.ReasonUnaccounted), "{cpu: 3}")
	mentions(t, n.numa(1, "explain", short.Name).stdout, "Unaccounted: pod quota-short requests less")
	equal(t, "CPUs that are left to ordinary pods", n.runLimited("ordinary").FirstCPUs.Len(), allCPUs.Len()-3)

	eventually(t, func() error {
		_, err := shared.Client.CoreV1().Pods(n.Name).Create(t.Context(), pod("honest", limited(container("app"), "3", "1Gi")), dryRun)
		if err == nil {
			return errors.New("the quota admits 3 more CPUs")
		}
		refused(t, err, "exceeded quota")
		return nil
	})
	if kubernetesMinor >= 37 {
		eventually(t, func() error {
			_, err := shared.Kubectl(t.Context(), "patch", "pod", "quota", "-n", n.Name, "--subresource=resize", "--dry-run=server",
				`--patch={"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "1"}}}]}}`)
			if err == nil {
				return errors.New("the holder can lower its requests")
			}
			refused(t, err, "cannot be resized in this namespace")
			return nil
		})
	}
}

// runLimited runs a small pod without claims, which a quota admits.
func (n *node) runLimited(name string) *fakenode.Container {
	n.t.Helper()
	_, c := n.run(pod(name, limited(container(name), "100m", "64Mi")))
	return c
}

func TestRefuseCountsAllThatAPodClaims(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	installClasses(t, frontPool)
	n := newNode(t, shared, fakenode.Options{Machine: roomy, Config: nodeConfig(refuseUnaccounted + "\n" + frontPool)}).up()
	try := func(object *corev1.Pod) error {
		_, err := n.Kubelet.Admit(t.Context(), n.schedule(object))
		return err
	}

	for _, name := range []string{"a", "b", "c", "d"} {
		n.createClaim(name, request("main", amounts{"cpu": "2", "memory": "1Gi"}))
	}
	refused(t, try(pod("two-claims", limited(container("app", "a", "b"), "2", "1Gi"))), "{cpu: 4, memory: 2Gi}")
	equal(t, "traces of the refused claims", len(n.traces(n.claim("a")))+len(n.traces(n.claim("b"))), 0)
	must(t, try(pod("covered", limited(container("app", "c", "d"), "4", "2Gi"))))

	n.createClaimFor("share", cpusOfClass("front.pool", "1500m"))
	n.createClaimFor("paid-share", cpusOfClass("front.pool", "1500m"))
	refused(t, try(pod("share", limited(container("app", "share"), "999m", "64Mi"))), "{cpu: 1}")
	must(t, try(pod("paid-share", limited(container("app", "paid-share"), "1", "64Mi"))))
}

func TestRefuseCountsHugepages(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{Config: nodeConfig(refuseUnaccounted)}).up()
	for name, want := range map[string]string{"without": "{hugepages-2Mi: 8Mi}", "with": ""} {
		n.createClaim(name, request("main", amounts{"cpu": "1", "hugepages2Mi": "8Mi"}))
		app := limited(container("app", name), "1", "64Mi")
		if want == "" {
			app.Resources.Limits["hugepages-2Mi"] = resource.MustParse("8Mi")
			n.run(pod(name, app))
			continue
		}
		_, err := n.Kubelet.Admit(t.Context(), n.schedule(pod(name, app)))
		refused(t, err, want)
	}
}

func TestRefuseSparesARunningHolderButNotItsSuccessor(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	first, _ := n.runHolder("shared", amounts{"cpu": "2"})
	successor := n.admit(n.schedule(pod("successor", container("app", "shared"))))
	// The order of the devices shows when the new config is in force.
	n.configure(refuseUnaccounted + "\nnumaPreference: Spread")
	n.awaitFirstDevice("numa1")
	equal(t, "CPUs of the earlier holder after a restart", n.restart(first, "app").FirstCPUs.Len(), 2)

	n.end(first)
	_, err := successor.Start(t.Context(), "app")
	refused(t, err, "pod successor requests less than its claims hold", "{cpu: 2}")
	mentions(t, n.awaitEventOn("Pod", "successor", v1alpha1.ReasonUnaccounted), "{cpu: 2}")
}
