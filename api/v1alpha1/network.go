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
	// LabelWorkload says which workload of the AppGroup the pod belongs to. Its value is the workload's
	// selector field in the AppGroup, which is a plain name such as "cart".
	LabelWorkload = LabelAppGroup + ".workload"
)

// NetworkDomain is the prefix of the scheduling gate and the annotations of network-aware
// placement.
const NetworkDomain = "network." + DriverName

// SchedulingGate holds back a new pod of an AppGroup until the controller has given the pod
// its node affinity.
const SchedulingGate = NetworkDomain + "/placement"

const (
	// AnnotationStrict is an annotation of an AppGroup. If it is "true", a node is ruled out for a pod if the network cost
	// from that node to even one of the pod's peers exceeds the AppGroup's maxNetworkCost for that peer. By default, a
	// node is ruled out only if more peers would be over their limit than within it. Either way, if every node is ruled
	// out, the pod is ungated with no required node affinity.
	AnnotationStrict = NetworkDomain + "/strict"
	// AnnotationPeers is an annotation of a pod. It lists the workloads that the pod calls or is called by, such as
	// "cart,frontend". A workload is named by its value of [LabelWorkload]. The controller writes the annotation when it
	// ungates the pod. The daemon then tries to choose exclusive CPUs for the pod that are near the CPUs of those
	// workloads' pods on the same node.
	AnnotationPeers = NetworkDomain + "/peers"
)

// MaxPeers is the maximum number of workloads that [AnnotationPeers] may list.
const MaxPeers = 128

// FormatPeers returns the value of [AnnotationPeers] that lists the given selectors, which are values
// of [LabelWorkload]. The list is sorted, has no repeats, and is cut off after [MaxPeers]. It leaves
// out selectors that are empty or are not valid label values.
func FormatPeers(selectors []string) string {
	peers := slices.DeleteFunc(slices.Sorted(slices.Values(selectors)), func(s string) bool { return !isSelector(s) })
	peers = slices.Compact(peers)
	return strings.Join(peers[:min(len(peers), MaxPeers)], ",")
}

// ParsePeers splits a value of [AnnotationPeers] into the values of [LabelWorkload] that it lists,
// sorted and without repeats. It ignores white space around an item. It fails if an item is not a
// valid label value, or if there are more than [MaxPeers].
func ParsePeers(value string) ([]string, error) {
	var peers []string
	for field := range strings.SplitSeq(value, ",") {
		switch selector := strings.TrimSpace(field); {
		case selector == "":
		case !isSelector(selector):
			return nil, fmt.Errorf("annotation %s: %.70q is not a label value; "+
				"write the selectors of workloads, such as cart,frontend", AnnotationPeers, selector)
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
