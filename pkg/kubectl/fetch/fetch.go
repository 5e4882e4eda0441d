// Package fetch reads snapshots from the API server. It lists in pages, and makes do
// with what the user is allowed to see.
package fetch

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/snapshot"
)

// Reader reads for one user.
type Reader struct {
	Client kubernetes.Interface
	// Namespace is that of pods, and of claims if the user may not list them all.
	Namespace string
}

// Nodes returns the nodes that match a label selector, with the driver's slices and
// the claims. If there are names, it leaves out the nodes that have none of them.
func (r Reader) Nodes(ctx context.Context, names []string, selector string) (snapshot.Cluster, error) {
	var c snapshot.Cluster
	ofNodes, ofSlices := metav1.ListOptions{LabelSelector: selector}, fields.Set{resourceapi.ResourceSliceSelectorDriver: v1alpha1.DriverName}
	if len(names) == 1 {
		ofNodes.FieldSelector = fields.OneTermEqualSelector("metadata.name", names[0]).String()
		ofSlices[resourceapi.ResourceSliceSelectorNodeName] = names[0]
	}
	if err := r.addSlices(ctx, &c, ofSlices); err != nil {
		return c, err
	}
	if err := r.addNodes(ctx, &c, ofNodes); err != nil {
		return c, err
	}
	if len(names) > 0 {
		c.Nodes = slices.DeleteFunc(c.Nodes, func(node *corev1.Node) bool { return !slices.Contains(names, node.Name) })
	}
	err := r.addClaims(ctx, &c)
	return c, err
}

// NodeNames returns the names of the nodes that the driver has published.
func (r Reader) NodeNames(ctx context.Context) ([]string, error) {
	var c snapshot.Cluster
	err := r.addSlices(ctx, &c, fields.Set{resourceapi.ResourceSliceSelectorDriver: v1alpha1.DriverName})
	return publishers(c), err
}

func (r Reader) addSlices(ctx context.Context, c *snapshot.Cluster, selector fields.Set) (err error) {
	c.Slices, err = list[*resourceapi.ResourceSlice](ctx, r.Client.ResourceV1().ResourceSlices().List, metav1.ListOptions{FieldSelector: selector.AsSelector().String()})
	switch {
	case apierrors.IsNotFound(err):
		return fmt.Errorf("list ResourceSlices: %w; resource.k8s.io/v1 needs Kubernetes 1.34 or later", err)
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w; ask for a ClusterRole that may list resourceslices and deviceclasses", err)
	case err != nil:
		return fmt.Errorf("list ResourceSlices: %w", err)
	}
	return nil
}

// addNodes falls back on the nodes of the slices, which have no labels to select.
func (r Reader) addNodes(ctx context.Context, c *snapshot.Cluster, options metav1.ListOptions) (err error) {
	c.Nodes, err = list[*corev1.Node](ctx, r.Client.CoreV1().Nodes().List, options)
	if apierrors.IsForbidden(err) && options.LabelSelector == "" {
		c.NamesOnly = true
		c.Gaps = append(c.Gaps, "you may not list Nodes, so only those with ResourceSlices are known, without their labels and taints")
		for _, name := range publishers(*c) {
			c.Nodes = append(c.Nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
	} else if err != nil {
		return fmt.Errorf("list Nodes: %w", err)
	}
	return nil
}

func publishers(c snapshot.Cluster) []string {
	byNode := c.SlicesByNode()
	delete(byNode, "")
	return slices.Sorted(maps.Keys(byNode))
}

func (r Reader) addClaims(ctx context.Context, c *snapshot.Cluster) (err error) {
	c.Claims, err = list[*resourceapi.ResourceClaim](ctx, r.Client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		gap := "you may not list the claims of all namespaces, so only those of " + r.Namespace + " count"
		c.Claims, err = list[*resourceapi.ResourceClaim](ctx, r.Client.ResourceV1().ResourceClaims(r.Namespace).List, metav1.ListOptions{})
		if apierrors.IsForbidden(err) {
			gap, err = "you may not list claims, even in namespace "+r.Namespace+", so none counts", nil
		}
		c.Partial, c.Gaps = true, append(c.Gaps, gap+"; less may be free than is shown")
	}
	if err != nil {
		return fmt.Errorf("list ResourceClaims: %w", err)
	}
	return nil
}

// list returns the items of all pages of a list.
func list[Item, List runtime.Object](ctx context.Context, page func(context.Context, metav1.ListOptions) (List, error), options metav1.ListOptions) ([]Item, error) {
	var items []Item
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return page(ctx, options)
	})
	err := pages.EachListItem(ctx, options, func(object runtime.Object) error {
		item, ok := object.(Item)
		if !ok {
			return fmt.Errorf("the list holds a %T", object)
		}
		items = append(items, item)
		return nil
	})
	return items, err
}
