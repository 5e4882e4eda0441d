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

// caches are the informers of this package. They are not the manager's, whose
// pods are those of another label, and which would not start without the CRDs.
type caches struct {
	pods, nodes, volumes, groups, topologies *source
}

// gatedIndex has one value, which is its name, for the pods that have the gate.
const gatedIndex = "gated"

func newCaches(client kubernetes.Interface, custom dynamic.Interface, opts Options, changed func()) (c caches, err error) {
	var errs [6]error
	named := fields.OneTermEqualSelector(metav1.ObjectNameField, opts.Topology).String()
	c.pods, errs[0] = newSource(client.CoreV1().Pods(metav1.NamespaceAll), metav1.ListOptions{LabelSelector: v1alpha1.LabelAppGroup}, trimPod, changed)
	c.nodes, errs[1] = newSource(client.CoreV1().Nodes(), metav1.ListOptions{}, trimNode, changed)
	c.groups, errs[2] = newSource(custom.Resource(diktyo.AppGroups), metav1.ListOptions{}, newGroup, changed)
	c.topologies, errs[3] = newSource(custom.Resource(diktyo.NetworkTopologies), metav1.ListOptions{FieldSelector: named},
		func(raw *unstructured.Unstructured) *topology { return newTopology(raw, opts.Weights) }, changed)
	c.volumes, errs[4] = newSource(client.CoreV1().PersistentVolumes(), metav1.ListOptions{}, trimVolume, changed)
	errs[5] = c.pods.AddIndexers(cache.Indexers{gatedIndex: func(object any) ([]string, error) {
		if gated(object.(*corev1.Pod)) {
			return []string{gatedIndex}, nil
		}
		return nil, nil
	}})
	return c, errors.Join(errs[:]...)
}

func (c caches) all() []*source { return []*source{c.pods, c.nodes, c.volumes, c.groups, c.topologies} }

// gatedPods returns how many pods have the gate.
func (c caches) gatedPods() int {
	keys, _ := c.pods.GetIndexer().IndexKeys(gatedIndex, gatedIndex) // fails only for an unknown index
	return len(keys)
}

func (c caches) snapshot(opts Options) *world {
	w := &world{
		Options:    opts,
		now:        time.Now(),
		loading:    !c.pods.HasSynced() || !c.nodes.HasSynced() || !c.volumes.HasSynced() || c.groups.loading() || c.topologies.loading(),
		noGroupCRD: c.groups.missing(),
		pods:       map[types.NamespacedName][]*corev1.Pod{},
		groups:     map[types.NamespacedName]*group{},
		topologies: map[string]*topology{},
		volumes:    map[types.NamespacedName]*corev1.NodeSelector{},
	}
	for _, object := range c.pods.GetStore().List() {
		pod := object.(*corev1.Pod)
		w.pods[groupOf(pod)] = append(w.pods[groupOf(pod)], pod)
	}
	for _, object := range c.nodes.GetStore().List() {
		w.nodes = append(w.nodes, object.(*corev1.Node))
	}
	for _, object := range c.volumes.GetStore().List() {
		w.addVolume(object.(*corev1.PersistentVolume))
	}
	for _, object := range c.groups.GetStore().List() {
		g := object.(*group)
		w.groups[types.NamespacedName{Namespace: g.Namespace, Name: g.Name}] = g
	}
	for _, object := range c.topologies.GetStore().List() {
		t := object.(*topology)
		w.topologies[t.Namespace] = t
	}
	return w
}

// source is an informer that knows whether its resource exists.
type source struct {
	cache.SharedIndexInformer
	notFound atomic.Bool
}

func (s *source) missing() bool { return s.notFound.Load() && !s.HasSynced() }
func (s *source) loading() bool { return !s.notFound.Load() && !s.HasSynced() }

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// newSource caches what keep makes of each object that filter selects.
func newSource[List, Object runtime.Object, Kept metav1.Object](api listWatcher[List], filter metav1.ListOptions, keep func(Object) Kept, changed func()) (*source, error) {
	narrow := func(options metav1.ListOptions) metav1.ListOptions {
		options.LabelSelector, options.FieldSelector = filter.LabelSelector, filter.FieldSelector
		return options
	}
	s := &source{}
	s.SharedIndexInformer = cache.NewSharedIndexInformerWithOptions(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := api.List(ctx, narrow(options))
			s.notFound.Store(apierrors.IsNotFound(err))
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return api.Watch(ctx, narrow(options))
		},
	}, nil, cache.SharedIndexInformerOptions{Indexers: cache.Indexers{}, ObjectDescription: fmt.Sprintf("%T", *new(Kept))})
	errTransform := s.SetTransform(func(object any) (any, error) {
		if fresh, ok := object.(Object); ok {
			return keep(fresh), nil
		}
		return object, nil // an informer may transform an object twice
	})
	_, errHandler := s.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { changed() },
		UpdateFunc: func(_, _ any) { changed() },
		DeleteFunc: func(any) { changed() },
	})
	return s, errors.Join(errTransform, errHandler)
}
