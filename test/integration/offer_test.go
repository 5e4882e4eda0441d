package integration

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

func (n *node) devices() (devices []resourceapi.Device) {
	n.t.Helper()
	for _, slice := range n.slices() {
		devices = append(devices, slice.Spec.Devices...)
	}
	return devices
}

func tierOf(device resourceapi.Device) v1alpha1.Tier {
	return v1alpha1.Tier(*device.Attributes[v1alpha1.AttributeTier].StringValue)
}

func capacityOf(device resourceapi.Device, name resourceapi.QualifiedName) int64 {
	value := device.Capacity[name].Value
	return value.Value()
}

// offered sums a capacity over the published devices of some tiers, or of all.
func (n *node) offered(capacity resourceapi.QualifiedName, tiers ...v1alpha1.Tier) (sum int64) {
	n.t.Helper()
	for _, device := range n.devices() {
		if len(tiers) == 0 || slices.Contains(tiers, tierOf(device)) {
			sum += capacityOf(device, capacity)
		}
	}
	return sum
}

// awaitOffer waits until offered returns want.
func (n *node) awaitOffer(capacity resourceapi.QualifiedName, want int64, tiers ...v1alpha1.Tier) {
	n.t.Helper()
	eventually(n.t, func() error {
		if got := n.offered(capacity, tiers...); got != want {
			return fmt.Errorf("the node offers %d of %s %s, want %d", got, capacity, tiers, want)
		}
		return nil
	})
}

func (n *node) object() *corev1.Node {
	n.t.Helper()
	object, err := n.cluster.Client.CoreV1().Nodes().Get(n.t.Context(), n.Name, metav1.GetOptions{})
	must(n.t, err)
	return object
}

// awaitNodeWarning waits for a warning to apply, and for an Event on the Node
// that holds each of words.
func (n *node) awaitNodeWarning(reason v1alpha1.Reason, words ...string) {
	n.t.Helper()
	selector := fmt.Sprintf("involvedObject.kind=Node,involvedObject.name=%s,reason=%s", n.Name, reason)
	eventually(n.t, func() error {
		events, err := n.cluster.Client.CoreV1().Events("").List(n.t.Context(), metav1.ListOptions{FieldSelector: selector})
		if err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(event.Message, word) }) {
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("no %s Event mentions %q among %q", reason, words, messages)
	})
	n.awaitMetric(fmt.Sprintf(`dranuma_node_warning\{reason="%s"\} 1$`, reason))
}

func (n *node) awaitNoNodeWarning(reason v1alpha1.Reason) {
	n.t.Helper()
	n.awaitMetric(fmt.Sprintf(`dranuma_node_warning\{reason="%s"\} 0$`, reason))
}

// awaitMemory waits until the node offers want, but for each of two devices
// rounding down to a mebibyte.
func (n *node) awaitMemory(want int64) {
	n.t.Helper()
	eventually(n.t, func() error {
		if got := n.offered("memory"); max(got-want, want-got) > 2*mebibyte {
			return fmt.Errorf("the node offers %dMi of memory, want %dMi", got/mebibyte, want/mebibyte)
		}
		return nil
	})
}
