package main

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

func boundPod(size amounts, node string) *corev1.Pod {
	pod := guaranteedPod(size)
	pod.UID, pod.Spec.NodeName = uuid.NewUUID(), node
	return pod
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestKubeletRefusesAPodThatFitsTheNodeButNoNUMANode(t *testing.T) {
	for _, test := range []struct {
		name string
		// Each NUMA node gets one resident pod.
		resident, late amounts
		reason         string
	}{
		{"by its CPUs", amounts{cpus: 20, gib: 1}, amounts{cpus: 11, gib: 1}, "TopologyAffinityError"},
		{"by its memory", amounts{cpus: 1, gib: 100}, amounts{cpus: 1, gib: 27}, "UnexpectedAdmissionError"},
	} {
		t.Run(test.name, func(t *testing.T) {
			n, err := newStaticNode(t.Context(), t.TempDir())
			must(t, err)
			residents := []*corev1.Pod{boundPod(test.resident, "a"), boundPod(test.resident, "a")}
			for _, pod := range residents {
				_, err := n.start(t.Context(), pod)
				must(t, err)
			}
			_, err = n.start(t.Context(), boundPod(test.late, "a"))
			if refusal, ok := errors.AsType[*refusalError](err); !ok || refusal.reason != test.reason {
				t.Fatalf("got error %v, want the refusal %s", err, test.reason)
			}

			// Neither the refused pod nor a stopped one keeps anything, and nothing beyond the reservation is held back.
			for _, pod := range residents {
				must(t, n.stop(t.Context(), pod))
			}
			held := usage{"a": {}}
			for id := range numaNodes {
				got, err := n.start(t.Context(), boundPod(numaNodeSize, "a"))
				must(t, err)
				must(t, held.add("a", workload{id: id, amounts: numaNodeSize}, got))
			}
		})
	}
}
