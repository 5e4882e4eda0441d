package integration

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestBadEditKeepsTheLastGoodConfig(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	for _, test := range []struct {
		name, edit, want string
		args             []string
	}{
		{name: "a typo", edit: "reservd: {}", want: "reservd"},
		{name: "an unknown CPU", edit: `reserved: {cpus: "99"}`, want: "99"},
		{name: "without node groups", edit: "reserved: {memory: 2}", want: "reserved.memory", args: []string{"--node-groups="}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, shared, fakenode.Options{Config: nodeConfig("reserved: {cpus: 0-11}"), DaemonArgs: test.args}).up()
			n.configure(test.edit)
			n.awaitNodeWarning(v1alpha1.ReasonInvalidConfig, "last good config", test.want)
			equal(t, "CPUs", n.offered("cpu"), 4)

			n.crash()
			n.awaitNodeWarning(v1alpha1.ReasonInvalidConfig)
			equal(t, "CPUs after a restart", n.takeAllOffered().String(), "12-15")

			n.configure("reserved: {cpus: 0-7}")
			n.awaitOffer("cpu", 8)
			n.awaitNoNodeWarning(v1alpha1.ReasonInvalidConfig)
		})
	}
}

func TestNodeGetsTheConfigOfItsFirstGroup(t *testing.T) {
	t.Parallel()
	n := newNode(t, shared, fakenode.Options{})
	must(t, n.Mount(renderConfigMap(t, "--set-string=nodeConfig.reserved.cpus=0-3", `--set-json=nodeGroups=[
		{"name": "telco", "nodeSelector": {"pool": "telco", "edge": "true"}, "nodeConfig": {"reserved": {"cpus": "0-11"}}},
		{"name": "edge", "nodeSelector": {"edge": "true"}, "nodeConfig": {}}]`)))
	label := func(labels string) {
		patch := []byte(`{"metadata": {"labels": ` + labels + `}}`)
		_, err := shared.Client.CoreV1().Nodes().Patch(t.Context(), n.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		must(t, err)
	}
	label(`{"pool": "telco", "edge": "true"}`)
	equal(t, "CPUs first published in both groups", n.up().offered("cpu"), 4)

	label(`{"pool": null}`)
	n.awaitOffer("cpu", 14)
	label(`{"edge": null}`)
	n.awaitOffer("cpu", 12)
}
