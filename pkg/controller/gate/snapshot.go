package gate

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/cost"
	"github.com/dranuma/dranuma/pkg/network/steer"
)

// world is what the caches hold at one moment.
type world struct {
	Options
	// started is when this replica began to lead.
	now, started time.Time
	// loading says that some cache is not yet filled, so that an absence means nothing.
	loading    bool
	noGroupCRD bool

	nodes []*corev1.Node
	// pods are by their group, which need not exist.
	pods   map[types.NamespacedName][]*corev1.Pod
	groups map[types.NamespacedName]*group
	// topologies are by namespace, since all have the same name.
	topologies map[string]*topology
	// volumes are the PersistentVolumes that only some nodes reach, by their claim.
	volumes map[types.NamespacedName]*corev1.NodeSelector
}

// volumesOf returns the nodes to which each of a pod's bound volumes ties it.
func (w *world) volumesOf(pod *corev1.Pod) (selectors []*corev1.NodeSelector) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			if selector := w.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}]; selector != nil {
				selectors = append(selectors, selector)
			}
		}
	}
	return selectors
}

func (w *world) addVolume(volume *corev1.PersistentVolume) {
	// A released volume still names its last claim, whose name may be in use again.
	if claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity; claim != nil && affinity != nil && volume.Status.Phase == corev1.VolumeBound {
		w.volumes[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = affinity.Required
	}
}

// groupOf looks in the pod's own namespace, so no other can steer it.
func groupOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelAppGroup]}
}

// group returns a valid group, or why there is none.
func (w *world) group(key types.NamespacedName) (*group, error) {
	switch g := w.groups[key]; {
	case w.noGroupCRD:
		return nil, fmt.Errorf("the cluster has no CRD for AppGroups; install it, and create AppGroup %q", key.Name)
	case g == nil:
		return nil, fmt.Errorf("there is no AppGroup %q in this namespace; create it before its pods", key.Name)
	case g.err != nil:
		return nil, g.err
	default:
		return g, nil
	}
}

// topology returns the valid topology of a namespace's groups, or why there is none.
func (w *world) topology(namespace string) (*topology, error) {
	t := w.topologies[namespace]
	if t == nil {
		t = w.topologies[w.TopologyNamespace]
	}
	switch {
	case t == nil:
		return nil, fmt.Errorf("there is no NetworkTopology %q in this namespace or in %q; create one", w.Topology, w.TopologyNamespace)
	case t.err != nil:
		return nil, t.err
	default:
		return t, nil
	}
}

// meter returns the topology against whose limits a group's bandwidth counts, and
// nil if the group needs none or no link has a limit.
func (w *world) meter(key types.NamespacedName) *topology {
	g, errGroup := w.group(key)
	t, errTopology := w.topology(key.Namespace)
	if errGroup != nil || errTopology != nil ||
		!slices.ContainsFunc(g.graph.Edges(), func(e appgroup.Edge) bool { return e.MinBandwidth > 0 }) ||
		!slices.ContainsFunc(slices.Collect(maps.Values(t.table)), func(e cost.Entry) bool { return e.Limited }) {
		return nil
	}
	return t
}

// usage returns what the groups of a topology take of its links, but for one group.
func (w *world) usage(t *topology, cluster *steer.Cluster, except *group) steer.Usage {
	usage := steer.Usage{}
	for key, g := range w.groups {
		if g != except && w.meter(key) == t {
			usage.Add(g.graph, w.pods[key], cluster)
		}
	}
	return usage
}
