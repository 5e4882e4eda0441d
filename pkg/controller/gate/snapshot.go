package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/appgroup"
	"github.com/dranuma/dranuma/pkg/network/steer"
)

// snapshot is a view of the informers' caches at one moment. The pods to ungate are chosen from it, without any I/O.
type snapshot struct {
	Options
	// now is when the snapshot was taken.
	now time.Time
	// started is when this replica became the leader.
	started time.Time
	// loading means that some informer has not synced yet, so an object that the snapshot lacks may still exist.
	loading    bool
	noGroupCRD bool

	nodes []*corev1.Node
	// pods are keyed by the AppGroup that their label names. That AppGroup need not exist.
	pods   map[types.NamespacedName][]*corev1.Pod
	groups map[types.NamespacedName]*group
	// topologies has the NetworkTopologies by namespace. The key needs no name, because only objects with the name in
	// Options.Topology are watched.
	topologies map[string]*topology
	// volumes has the node affinity of each bound PersistentVolume that has one, keyed by the
	// PersistentVolumeClaim.
	volumes map[types.NamespacedName]*corev1.NodeSelector
}

// volumesOf returns the node affinities of a pod's bound PersistentVolumes. It skips volumes that have none.
func (s *snapshot) volumesOf(pod *corev1.Pod) (selectors []*corev1.NodeSelector) {
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			if selector := s.volumes[types.NamespacedName{Namespace: pod.Namespace, Name: claim.ClaimName}]; selector != nil {
				selectors = append(selectors, selector)
			}
		}
	}
	return selectors
}

func (s *snapshot) addVolume(volume *corev1.PersistentVolume) {
	claim, affinity := volume.Spec.ClaimRef, volume.Spec.NodeAffinity
	// Only a bound volume counts. A volume in the phase Released still names its last PersistentVolumeClaim, and a new
	// PersistentVolumeClaim may have that name.
	if claim != nil && affinity != nil && volume.Status.Phase == corev1.VolumeBound {
		s.volumes[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = affinity.Required
	}
}

// groupOf returns the key of a pod's AppGroup. The AppGroup is always in the pod's own namespace, so that users of
// other namespaces cannot influence where the pod runs.
func groupOf(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Labels[v1alpha1.LabelAppGroup]}
}

// group returns the AppGroup with the given key. If the AppGroup is missing or invalid, the error says so in words fit
// for a pod's Event.
func (s *snapshot) group(key types.NamespacedName) (*group, error) {
	switch g := s.groups[key]; {
	case s.noGroupCRD:
		return nil, fmt.Errorf("the cluster has no CRD for AppGroups; install it, and create AppGroup %q", key.Name)
	case g == nil:
		return nil, fmt.Errorf("there is no AppGroup %q in this namespace; create it before its pods", key.Name)
	case g.err != nil:
		return nil, g.err
	default:
		return g, nil
	}
}

// topology returns the NetworkTopology that the AppGroups of a namespace use. If the NetworkTopology is missing or
// invalid, the error says so in words fit for a pod's Event.
func (s *snapshot) topology(namespace string) (*topology, error) {
	switch t := cmp.Or(s.topologies[namespace], s.topologies[s.TopologyNamespace]); {
	case t == nil:
		return nil, fmt.Errorf("there is no NetworkTopology %q in this namespace or in %q; create one",
			s.Topology, s.TopologyNamespace)
	case t.err != nil:
		return nil, t.err
	default:
		return t, nil
	}
}

// limitingTopology returns the NetworkTopology whose bandwidth limits apply to the AppGroup with the given key. It
// returns nil if the AppGroup asks for no bandwidth, or if the NetworkTopology sets no bandwidth limit. It also returns
// nil if either object is missing or invalid.
func (s *snapshot) limitingTopology(key types.NamespacedName) *topology {
	g, errGroup := s.group(key)
	t, errTopology := s.topology(key.Namespace)
	needsBandwidth := func(edge appgroup.Edge) bool { return edge.MinBandwidth > 0 }
	if errGroup != nil || errTopology != nil || !slices.ContainsFunc(g.graph.Edges(), needsBandwidth) {
		return nil
	}
	for _, entry := range t.table {
		if entry.Limited {
			return t
		}
	}
	return nil
}

// usage adds up the bandwidth that AppGroups take between the zones and regions of a NetworkTopology. The last argument
// is an AppGroup to leave out, or nil.
func (s *snapshot) usage(t *topology, cluster *steer.Cluster, except *group) steer.Usage {
	usage := steer.Usage{}
	for key, g := range s.groups {
		if g != except && s.limitingTopology(key) == t {
			usage.Add(g.graph, s.pods[key], cluster)
		}
	}
	return usage
}
