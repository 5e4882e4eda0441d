//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/test/e2e/witness"
	"github.com/dranuma/dranuma/test/testbed"
)

// This file has the two checks that newNamespace adds to every case.

// statusLag is how long the API may lag behind the node before the witness is believed.
const statusLag = 30 * time.Second

// checkWitness fails the test unless every running container is where the claims' status says.
func checkWitness(t *testing.T) {
	t.Helper()
	ctx, cancel := context.WithTimeout(lasting(t), statusLag)
	defer cancel()
	err := testbed.Eventually(ctx, func(ctx context.Context) error {
		scene, err := witness.Observe(ctx, cluster.Client, cluster.Guest.Run)
		if err != nil {
			return err
		}
		return scene.Check()
	})
	if err != nil {
		t.Errorf("the witness disagrees with the claims' status: %v", err)
	}
}

// markPinsItself tells the witness that the processes of a pod narrow their own affinity.
func markPinsItself(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	_, err := cluster.Kubectl(t.Context(), "annotate", "pod", pod.Name, "--namespace", pod.Namespace, witness.PinsItself+"=true")
	must(t, err)
}

// driftWatch collects the signs of repairs since it was started.
type driftWatch struct {
	daemon  string // the id of the container that had counted repairs
	repairs int

	mutex  sync.Mutex
	events []string
}

// driftWatches has a watch for each namespace whose test has not tampered.
var driftWatches = map[namespace]*driftWatch{}

// forbidDrift starts the watch that checkNoDrift reads. It watches Events, rather than
// listing them at the end, because they are deleted with their namespace.
func (n namespace) forbidDrift(t *testing.T) {
	t.Helper()
	w := &driftWatch{}
	w.daemon, w.repairs, _ = countedRepairs(t)
	selector := "reason=" + string(v1alpha1.ReasonDriftRepaired)
	past, err := cluster.Client.CoreV1().Events("").List(t.Context(), metav1.ListOptions{FieldSelector: selector})
	must(t, err)
	source := cache.NewFilteredListWatchFromClient(cluster.Client.CoreV1().RESTClient(), "events", "",
		func(options *metav1.ListOptions) { options.FieldSelector = selector })
	changes, err := watchtools.NewRetryWatcherWithContext(lasting(t), past.ResourceVersion, source)
	must(t, err)
	t.Cleanup(changes.Stop)
	go func() {
		for change := range changes.ResultChan() {
			// The namespace of an earlier test may still be losing its Events.
			event, ok := change.Object.(*corev1.Event)
			if ok && (event.Namespace == string(n) || !strings.HasPrefix(event.Namespace, namespacePrefix)) {
				w.mutex.Lock()
				w.events = append(w.events, event.InvolvedObject.Name+": "+event.Message)
				w.mutex.Unlock()
			}
		}
	}()
	driftWatches[n] = w
}

// checkNoDrift fails the test if the daemon has reported a repair, unless the test has tampered.
func (n namespace) checkNoDrift(t *testing.T) {
	t.Helper()
	w := driftWatches[n]
	if w == nil {
		return
	}
	daemon, repairs, series := countedRepairs(t)
	if daemon != w.daemon {
		w.repairs = 0
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if repairs > w.repairs || len(w.events) > 0 {
		t.Errorf("nothing has tampered, yet the daemon has counted %d repairs (now %q), and sent the DriftRepaired Events %q",
			repairs-w.repairs, series, w.events)
	}
	w.daemon, w.repairs, w.events = daemon, repairs, nil
}

// tamper declares that the test is about to have cgroup values overwritten, and how.
// Repairs are allowed from here on.
func (n namespace) tamper(t *testing.T, how string) {
	t.Helper()
	n.checkNoDrift(t)
	delete(driftWatches, n)
	t.Log("repairs are allowed from here on, because of", how)
}

// countedRepairs returns the daemon's container, and the sum and the lines of its
// dranuma_drift_repairs_total.
func countedRepairs(t *testing.T) (container string, sum int, series []string) {
	t.Helper()
	var text string
	// While the kubelet or the runtime restarts, the pod's status can be out of date.
	eventually(t, func() (err error) {
		pod := daemonPod(t)
		container = containerStatus(pod, daemonName).ContainerID
		text, err = cluster.Guest.Run(lasting(t), scrape(pod))
		return err
	})
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "dranuma_drift_repairs_total") {
			count, err := strconv.Atoi(line[strings.LastIndex(line, " ")+1:])
			must(t, err)
			sum, series = sum+count, append(series, line)
		}
	}
	return container, sum, series
}

func scrape(daemon *corev1.Pod) string {
	return fmt.Sprintf("busybox wget -qO- http://%s:8080/metrics", daemon.Status.PodIP)
}
