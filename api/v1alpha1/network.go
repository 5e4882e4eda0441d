package v1alpha1

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// The labels by which a pod joins an AppGroup. The Diktyo project defines them.
const (
	// LabelAppGroup names an AppGroup in the pod's namespace.
	LabelAppGroup = "appgroup.diktyo.x-k8s.io"
	// LabelWorkload is the selector of the pod's workload in that group.
	LabelWorkload = LabelAppGroup + ".workload"
)

// NetworkDomain is the prefix of the names of network-aware placement.
const NetworkDomain = "network." + DriverName

// SchedulingGate holds a new pod of an AppGroup until the controller has steered it.
const SchedulingGate = NetworkDomain + "/placement"

const (
	// AnnotationStrict on an AppGroup, with "true", rules out a node from which any
	// peer is beyond its bound. By default most peers have to be.
	AnnotationStrict = NetworkDomain + "/strict"
	// AnnotationPeers lists the selectors of the workloads that a pod talks to, in
	// either direction, such as "cart,frontend". The controller writes it when it
	// releases the pod, and the node places the pod's CPUs by it.
	AnnotationPeers = NetworkDomain + "/peers"
)

// MaxPeers is the most selectors in [AnnotationPeers].
const MaxPeers = 128

// FormatPeers returns the value of [AnnotationPeers]: sorted, without repeats, and
// cut off at [MaxPeers]. It leaves out selectors that no pod's label could have.
func FormatPeers(selectors []string) string {
	peers := slices.DeleteFunc(slices.Sorted(slices.Values(selectors)), func(s string) bool { return !isSelector(s) })
	peers = slices.Compact(peers)
	return strings.Join(peers[:min(len(peers), MaxPeers)], ",")
}

// ParsePeers returns the selectors in a value of [AnnotationPeers], sorted and
// without repeats. Space around a selector does not count.
func ParsePeers(value string) ([]string, error) {
	var peers []string
	for field := range strings.SplitSeq(value, ",") {
		switch selector := strings.TrimSpace(field); {
		case selector == "":
		case !isSelector(selector):
			return nil, fmt.Errorf("annotation %s: %.70q is not a label value; write the selectors of workloads, such as cart,frontend", AnnotationPeers, selector)
		case len(peers) == MaxPeers:
			return nil, fmt.Errorf("annotation %s: it lists more than %d workloads; keep the busiest", AnnotationPeers, MaxPeers)
		default:
			peers = append(peers, selector)
		}
	}
	slices.Sort(peers)
	return slices.Compact(peers), nil
}

func isSelector(s string) bool { return s != "" && len(content.IsLabelValue(s)) == 0 }
