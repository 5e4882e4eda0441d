package gate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/network/diktyo"
)

// caches are the informers that network-aware placement reads. The controller-runtime manager's cache is not used, for
// two reasons. It has no pods other than those labelled dra.numa/align=true. And if it watched AppGroups and
// NetworkTopologies, it would not start while their CRDs are missing.
type caches struct {
	pods, nodes, volumes, groups, topologies *informer
}

// gatedIndex names the informer's index of the pods that have [v1alpha1.SchedulingGate]. It is also the key under which
// that index lists all of them.
const gatedIndex = "gated"

// newCaches returns informers that are not started yet. They call the given function whenever an object changes.
func newCaches(client kubernetes.Interface, custom dynamic.Interface, opts Options, changed func()) (caches, error) {
	var c caches
	var errs [6]error
	core, all := client.CoreV1(), metav1.ListOptions{}
	labelled := metav1.ListOptions{LabelSelector: v1alpha1.LabelAppGroup}
	named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, opts.Topology).String()}
	c.pods, errs[0] = newInformer(core.Pods(metav1.NamespaceAll), labelled, trimPod, changed)
	c.nodes, errs[1] = newInformer(core.Nodes(), all, trimNode, changed)
	c.groups, errs[2] = newInformer(custom.Resource(diktyo.AppGroups), all, newGroup, changed)
	c.topologies, errs[3] = newInformer(custom.Resource(diktyo.NetworkTopologies), named,
		func(raw *unstructured.Unstructured) *topology { return newTopology(raw, opts.Weights) }, changed)
	c.volumes, errs[4] = newInformer(core.PersistentVolumes(), all, trimVolume, changed)
	errs[5] = c.pods.AddIndexers(cache.Indexers{gatedIndex: func(object any) ([]string, error) {
		if gated(object.(*corev1.Pod)) {
			return []string{gatedIndex}, nil
		}
		return nil, nil
	}})
	return c, errors.Join(errs[:]...)
}

func (c caches) all() []*informer {
	return []*informer{c.pods, c.nodes, c.volumes, c.groups, c.topologies}
}

// gatedPods returns how many pods have [v1alpha1.SchedulingGate].
func (c caches) gatedPods() int {
	keys, _ := c.pods.GetIndexer().IndexKeys(gatedIndex, gatedIndex) // fails only for an unknown index
	return len(keys)
}

func (c caches) snapshot(opts Options) *snapshot {
	synced := c.pods.HasSynced() && c.nodes.HasSynced() && c.volumes.HasSynced()
	s := &snapshot{
		Options:    opts,
		now:        time.Now(),
		loading:    !synced || c.groups.loading() || c.topologies.loading(),
		noGroupCRD: c.groups.missing(),
		pods:       map[types.NamespacedName][]*corev1.Pod{},
		groups:     map[types.NamespacedName]*group{},
		topologies: map[string]*topology{},
		volumes:    map[types.NamespacedName]*corev1.NodeSelector{},
	}
	for _, object := range c.pods.GetStore().List() {
		pod := object.(*corev1.Pod)
		s.pods[groupOf(pod)] = append(s.pods[groupOf(pod)], pod)
	}
	for _, object := range c.nodes.GetStore().List() {
		s.nodes = append(s.nodes, object.(*corev1.Node))
	}
	for _, object := range c.volumes.GetStore().List() {
		s.addVolume(object.(*corev1.PersistentVolume))
	}
	for _, object := range c.groups.GetStore().List() {
		g := object.(*group)
		s.groups[types.NamespacedName{Namespace: g.Namespace, Name: g.Name}] = g
	}
	for _, object := range c.topologies.GetStore().List() {
		t := object.(*topology)
		s.topologies[t.Namespace] = t
	}
	return s
}

// informer is a shared informer that remembers whether its last list request failed with NotFound. If the informer has
// not synced, this shows the cause: either the resource's CRD is missing, or the list is still loading.
type informer struct {
	cache.SharedIndexInformer
	notFound atomic.Bool
}

func (i *informer) missing() bool { return i.notFound.Load() && !i.HasSynced() }
func (i *informer) loading() bool { return !i.notFound.Load() && !i.HasSynced() }

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// newInformer returns an informer for the objects that match the filter's label and field selectors. The informer
// passes each object to keep(), and caches the result instead of the object.
func newInformer[List, Object runtime.Object, Kept metav1.Object](
	api listWatcher[List], filter metav1.ListOptions, keep func(Object) Kept, changed func(),
) (*informer, error) {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = filter.LabelSelector, filter.FieldSelector
		return options
	}
	i := &informer{}
	i.SharedIndexInformer = cache.NewSharedIndexInformerWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := api.List(ctx, narrow(options))
			i.notFound.Store(apierrors.IsNotFound(err))
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, narrow(options))
		},
	}, nil, cache.SharedIndexInformerOptions{Indexers: cache.Indexers{}, ObjectDescription: fmt.Sprintf("%T", *new(Kept))})
	errTransform := i.SetTransform(func(object any) (any, error) {
		if fresh, ok := object.(Object); ok {
			return keep(fresh), nil
		}
		return object, nil // keep() has already converted this object; an informer may transform an object twice
	})
	_, errHandler := i.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	})
	return i, errors.Join(errTransform, errHandler)
}
