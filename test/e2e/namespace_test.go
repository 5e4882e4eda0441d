//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/test/testbed"
)

// app names the main container of every pod here, as it does in the examples.
const app = "app"

// namespace holds one test's objects.
type namespace string

// amounts is what a claim requests, by capacity name.
type amounts map[resourceapi.QualifiedName]string

const namespacePrefix = "e2e"

// newNamespace returns a namespace that is emptied when the test ends. The test then fails
// if the witness finds a container misplaced, or if the daemon has repaired anything
// before a call of tamper.
func newNamespace(t *testing.T) namespace {
	t.Helper()
	name, err := cluster.CreateNamespace(t.Context(), namespacePrefix)
	must(t, err)
	n := namespace(name)
	n.forbidDrift(t)
	t.Cleanup(func() {
		snapshot := sync.OnceFunc(func() { cluster.Snapshot(strings.ReplaceAll(t.Name(), "/", "-")) })
		if t.Failed() {
			snapshot()
		}
		// Pods with claims cannot end while the daemon is stopped.
		must(t, cluster.StartDriver(context.Background()))
		if checkWitness(t); t.Failed() {
			snapshot()
		}
		must(t, cluster.DeleteNamespace(context.Background(), name))
		if n.checkNoDrift(t); t.Failed() {
			snapshot()
		}
	})
	return n
}

// runExample applies demo/examples/<name>, and returns its pod once it is ready.
func (n namespace) runExample(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	must(t, cluster.Apply(t.Context(), string(n), path.Join("demo/examples", name)))
	pod, err := cluster.AwaitExample(t.Context(), string(n), name)
	must(t, err)
	return pod
}

func (n namespace) createClaim(t *testing.T, name string, wanted amounts, options ...func(*resourceapi.DeviceClaim)) {
	t.Helper()
	requests := map[resourceapi.QualifiedName]resource.Quantity{}
	for capacity, amount := range wanted {
		requests[capacity] = resource.MustParse(amount)
	}
	claim := &resourceapi.ResourceClaim{
		Name: name,
		Spec: resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: []resourceapi.DeviceRequest{{
			Name: "main",
			Exactly: &resourceapi.ExactDeviceRequest{
				DeviceClassName: "dra.numa",
				Capacity:        &resourceapi.CapacityRequirements{Requests: requests},
			},
		}}}},
	}
	for _, apply := range options {
		apply(&claim.Spec.Devices)
	}
	_, err := cluster.Client.ResourceV1().ResourceClaims(string(n)).Create(t.Context(), claim, metav1.CreateOptions{})
	must(t, err)
}

type podOption func(*corev1.PodSpec)

func withClaim(name string) podOption {
	return func(spec *corev1.PodSpec) {
		spec.ResourceClaims = append(spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimName: &name})
		resources := &spec.Containers[0].Resources
		resources.Claims = append(resources.Claims, corev1.ResourceClaim{Name: name})
	}
}

// twin names the container that withTwin adds.
const twin = "twin"

// withTwin adds a copy of the main container, as the earlier options have left it.
func withTwin(spec *corev1.PodSpec) {
	spec.Containers = append(spec.Containers, spec.Containers[0])
	spec.Containers[1].Name = twin
}

func withEnv(name, value string) podOption {
	return func(spec *corev1.PodSpec) {
		spec.Containers[0].Env = append(spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: value})
	}
}

// createPod creates a pod that prints its CPUs and then idles. Without options
// it is an ordinary pod.
func (n namespace) createPod(t *testing.T, name string, options ...podOption) {
	t.Helper()
	_, err := cluster.Client.CoreV1().Pods(string(n)).Create(t.Context(), newPod(name, options...), metav1.CreateOptions{})
	must(t, err)
}

func newPod(name string, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{
		Name: name,
		Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false), // a volume slows the start
			Containers: []corev1.Container{{
				Name:    app,
				Image:   testbed.WorkloadImage,
				Command: []string{"sh", "-c", "grep Cpus_allowed_list /proc/self/status; trap exit TERM; sleep infinity & wait"},
			}},
		},
	}
	for _, apply := range options {
		apply(&pod.Spec)
	}
	return pod
}

// createHolder creates a claim, and a pod of the same name that holds it.
func (n namespace) createHolder(t *testing.T, name string, wanted amounts) {
	t.Helper()
	n.createClaim(t, name, wanted)
	n.createPod(t, name, withClaim(name))
}

// awaitPod returns a pod once it is ready.
func (n namespace) awaitPod(t *testing.T, name string) *corev1.Pod {
	t.Helper()
	pod, err := cluster.AwaitPod(t.Context(), string(n), name)
	must(t, err)
	return pod
}

// awaitPodState returns a pod once check accepts it.
func (n namespace) awaitPodState(t *testing.T, name string, check func(*corev1.Pod) error) (pod *corev1.Pod) {
	t.Helper()
	must(t, testbed.Eventually(t.Context(), func(ctx context.Context) (err error) {
		if pod, err = cluster.Client.CoreV1().Pods(string(n)).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return check(pod)
	}))
	return pod
}

// awaitRestart returns a pod once it runs another container than it did in old.
func (n namespace) awaitRestart(t *testing.T, old *corev1.Pod) *corev1.Pod {
	t.Helper()
	return n.awaitPodState(t, old.Name, func(pod *corev1.Pod) error {
		status := containerStatus(pod, app)
		if status.ContainerID == containerStatus(old, app).ContainerID || status.State.Running == nil {
			return fmt.Errorf("the container has not restarted: %s", status.State.String())
		}
		return nil
	})
}

// deletePod returns once the pods are gone, and so their claims are unprepared. The
// witness sees the pods first.
func (n namespace) deletePod(t *testing.T, names ...string) {
	t.Helper()
	checkWitness(t)
	command := []string{"delete", "pod", "--namespace", string(n), "--timeout", testbed.Patience.String()}
	_, err := cluster.Kubectl(t.Context(), append(command, names...)...)
	must(t, err)
}

// lasting returns a context that also serves in the test's cleanup functions.
func lasting(t *testing.T) context.Context {
	return context.WithoutCancel(t.Context())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
