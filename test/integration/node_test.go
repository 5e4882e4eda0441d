package integration

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// allCPUs are those of the default machine. The driver reserves one core, so
// numa0 offers 6 CPUs and numa1 offers 8.
var allCPUs = mask.Range(0, 15)

// settleTime is the daemon's --settle-time.
const settleTime = 300 * time.Millisecond

// node is a test's own node, with a namespace of the same name. Its methods
// end the test when they fail.
type node struct {
	*fakenode.Node
	t       *testing.T
	cluster *fakenode.Cluster
}

// startNode returns a default node of the shared cluster, ready for pods.
func startNode(t *testing.T) *node {
	t.Helper()
	return newNode(t, shared, fakenode.Options{}).up()
}

// newNode returns a node whose daemon has not started. Unless options say
// otherwise the periodic pass never comes, so what a test sees the daemon do,
// it did in response to an event.
func newNode(t *testing.T, cluster *fakenode.Cluster, options fakenode.Options) *node {
	t.Helper()
	options.DaemonArgs = append([]string{"--reconcile-period=24h", "--rescan-period=100ms", "--settle-time=" + settleTime.String()}, options.DaemonArgs...)
	options.Runtime = cmp.Or(options.Runtime, runtimeOf(t))
	fake, err := cluster.NewNode(t.Context(), options)
	must(t, err)
	n := &node{Node: fake, t: t, cluster: cluster}
	t.Cleanup(n.close)

	_, err = cluster.Client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{
		Name:   n.Name,
		Labels: map[string]string{resourceapi.DRAAdminNamespaceLabelKey: "true"},
	}, metav1.CreateOptions{})
	must(t, err)
	eventually(t, func() error {
		_, err := cluster.Client.CoreV1().ServiceAccounts(n.Name).Get(t.Context(), "default", metav1.GetOptions{})
		return err
	})
	return n
}

func (n *node) close() {
	if err := n.Close(); err != nil {
		n.t.Error(err)
	}
	equal(n.t, "unsolicited NRI updates", n.Runtime.UnsolicitedUpdates(), 0)
	if n.t.Failed() && n.Daemon.Process != nil {
		n.t.Logf("the end of %s:\n%s", n.Paths.Log, n.Daemon.Tail())
	}
}

// up starts the daemon, and waits until it is ready and has published.
func (n *node) up() *node {
	n.t.Helper()
	must(n.t, n.StartDaemon(n.t.Context()))
	eventually(n.t, func() error {
		if len(n.slices()) == 0 {
			return errors.New("the node has no ResourceSlice")
		}
		return nil
	})
	return n
}

// crash kills the daemon, and starts it again.
func (n *node) crash() {
	n.t.Helper()
	n.Daemon.Kill()
	n.up()
}

// awaitExit returns the daemon's exit error, once it has ended by itself.
func (n *node) awaitExit() error {
	n.t.Helper()
	select {
	case <-n.Daemon.Done():
	case <-time.After(patience):
		n.t.Fatal("the daemon keeps running")
	}
	return n.Daemon.Wait()
}

// nodeConfig returns a NodeConfig with fields, which are YAML.
func nodeConfig(fields string) string {
	return "apiVersion: dra.numa/v1alpha1\nkind: NodeConfig\n" + fields + "\n"
}

// configure replaces the node's NodeConfig by one with fields.
func (n *node) configure(fields string) {
	n.t.Helper()
	must(n.t, n.Mount(map[string]string{filepath.Base(n.Paths.Config): nodeConfig(fields)}))
}

func (n *node) slices() []resourceapi.ResourceSlice {
	n.t.Helper()
	list, err := n.cluster.Client.ResourceV1().ResourceSlices().List(n.t.Context(), metav1.ListOptions{
		FieldSelector: "spec.driver=" + driver + ",spec.nodeName=" + n.Name,
	})
	must(n.t, err)
	return list.Items
}

// sysfsList reads a CPU list from under sys/devices/system.
func (n *node) sysfsList(format string, args ...any) mask.Set {
	n.t.Helper()
	list, err := os.ReadFile(filepath.Join(n.Paths.Root, "sys/devices/system", fmt.Sprintf(format, args...)))
	must(n.t, err)
	return mask.MustParse(strings.TrimSpace(string(list)))
}

func (n *node) cpusOf(numaNode int) mask.Set { return n.sysfsList("node/node%d/cpulist", numaNode) }

// coresOf returns cpus with their siblings.
func (n *node) coresOf(cpus mask.Set) mask.Set {
	for cpu := range cpus.All() {
		cpus = cpus.Union(n.sysfsList("cpu/cpu%d/topology/thread_siblings_list", cpu))
	}
	return cpus
}

// traces returns the files of the daemon's that are named after a claim.
func (n *node) traces(claim *resourceapi.ResourceClaim) []string {
	n.t.Helper()
	var found []string
	for _, dir := range []string{n.Paths.CDI, n.Paths.Plugin(), n.Paths.Run} {
		for _, depth := range []string{".", "*"} {
			matches, err := filepath.Glob(filepath.Join(dir, depth, "*"+string(claim.UID)+"*"))
			must(n.t, err)
			found = append(found, matches...)
		}
	}
	return found
}
