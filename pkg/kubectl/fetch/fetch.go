// Package fetch reads the kubectl plugin's snapshots from the API server. It lists objects in pages. Where the user may
// not read something that a report can do without, it records the gap in the snapshot instead of failing.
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
	"github.com/dranuma/dranuma/pkg/kubectl/snapshot"
)

// Reader reads the API objects that the kubectl plugin reports on, with the permissions of the plugin's user.
type Reader struct {
	Client kubernetes.Interface
	// Namespace is the namespace in which pods are looked up. If the user may not list the claims of all namespaces, only
	// the claims of this one are listed.
	Namespace string
}

// Nodes reads the nodes that match a label selector, this driver's ResourceSlices, and all claims that the user may
// list. If any names are given, the result has only the nodes with those names; a name that no node has is not an
// error.
func (r Reader) Nodes(ctx context.Context, names []string, selector string) (snapshot.Cluster, error) {
	var c snapshot.Cluster
	ofNodes := metav1.ListOptions{LabelSelector: selector}
	ofSlices := fields.Set{resourceapi.ResourceSliceSelectorDriver: v1alpha1.DriverName}
	if len(names) == 1 {
		ofNodes.FieldSelector = fields.OneTermEqualSelector("metadata.name", names[0]).String()
		ofSlices[resourceapi.ResourceSliceSelectorNodeName] = names[0]
	}
	if err := r.addSlices(ctx, &c, ofSlices); err != nil {
		return c, err
	}
	err := r.addNodesAndClaims(ctx, &c, ofNodes)
	if len(names) > 0 {
		c.Nodes = slices.DeleteFunc(c.Nodes, func(node *corev1.Node) bool { return !slices.Contains(names, node.Name) })
	}
	return c, err
}

// NodeNames returns the sorted names of the nodes for which this driver has published a ResourceSlice.
func (r Reader) NodeNames(ctx context.Context) ([]string, error) {
	var c snapshot.Cluster
	err := r.addSlices(ctx, &c, fields.Set{resourceapi.ResourceSliceSelectorDriver: v1alpha1.DriverName})
	return nodesWithSlices(c), err
}

// addSlices sets c.Slices to the ResourceSlices that match a field selector.
func (r Reader) addSlices(ctx context.Context, c *snapshot.Cluster, selector fields.Set) (err error) {
	options := metav1.ListOptions{FieldSelector: selector.AsSelector().String()}
	c.Slices, err = list[*resourceapi.ResourceSlice](ctx, r.Client.ResourceV1().ResourceSlices().List, options)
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

// addNodesAndClaims sets c.Nodes to the Nodes that match the list options, and then fills c.Claims. If the user may not
// list Nodes, it takes the nodes' names from c.Slices instead. That fallback cannot apply a label selector, because
// slices lack their node's labels. So if the options have a label selector, it returns the API server's Forbidden
// error.
func (r Reader) addNodesAndClaims(ctx context.Context, c *snapshot.Cluster, options metav1.ListOptions) (err error) {
	c.Nodes, err = list[*corev1.Node](ctx, r.Client.CoreV1().Nodes().List, options)
	if apierrors.IsForbidden(err) && options.LabelSelector == "" {
		c.NamesOnly = true
		c.Gaps = append(c.Gaps,
			"you may not list Nodes, so only those with ResourceSlices are known, without their labels and taints")
		for _, name := range nodesWithSlices(*c) {
			c.Nodes = append(c.Nodes, &corev1.Node{Name: name})
		}
	} else if err != nil {
		return fmt.Errorf("list Nodes: %w", err)
	}
	return r.addClaims(ctx, c)
}

func nodesWithSlices(c snapshot.Cluster) []string {
	byNode := c.SlicesByNode()
	delete(byNode, "")
	return slices.Sorted(maps.Keys(byNode))
}

// addClaims sets c.Claims to the claims of all namespaces. If the user may not list those, it sets c.Partial and falls
// back on the claims of r.Namespace, or on none.
func (r Reader) addClaims(ctx context.Context, c *snapshot.Cluster) (err error) {
	claimsOf := r.Client.ResourceV1().ResourceClaims
	c.Claims, err = list[*resourceapi.ResourceClaim](ctx, claimsOf(metav1.NamespaceAll).List, metav1.ListOptions{})
	if apierrors.IsForbidden(err) {
		gap := "you may not list the claims of all namespaces, so only those of " + r.Namespace + " count"
		c.Claims, err = list[*resourceapi.ResourceClaim](ctx, claimsOf(r.Namespace).List, metav1.ListOptions{})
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

// lister is the List method of a typed client.
type lister[List runtime.Object] func(context.Context, metav1.ListOptions) (List, error)

// list calls a typed client's List method page by page, and returns the items of all the pages.
func list[Item, List runtime.Object](ctx context.Context, page lister[List], opts metav1.ListOptions) ([]Item, error) {
	var items []Item
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return page(ctx, opts)
	})
	err := pages.EachListItem(ctx, opts, func(object runtime.Object) error {
		item, ok := object.(Item)
		if !ok {
			return fmt.Errorf("the list holds a %T", object)
		}
		items = append(items, item)
		return nil
	})
	return items, err
}
