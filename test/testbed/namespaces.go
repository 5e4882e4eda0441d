package testbed

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CreateNamespace creates a namespace whose name starts with prefix, and
// returns the name once pods can be created there.
func (c *Cluster) CreateNamespace(ctx context.Context, prefix string) (string, error) {
	namespace := &corev1.Namespace{GenerateName: prefix + "-"}
	namespace, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return namespace.Name, Eventually(ctx, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(namespace.Name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// DeleteNamespace deletes a namespace, and returns once its pods have ended
// and so have given back what they held.
func (c *Cluster) DeleteNamespace(ctx context.Context, name string) error {
	pods := c.Client.CoreV1().Pods(name)
	// Delete the namespace before its pods, so that no controller can replace a pod.
	if err := c.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	// The namespace controller would do this too, but only after a pause.
	if err := pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		return err
	}
	return Eventually(ctx, func(ctx context.Context) error {
		left, err := pods.List(ctx, metav1.ListOptions{})
		if err == nil && len(left.Items) > 0 {
			return fmt.Errorf("pod %s/%s is still there", name, left.Items[0].Name)
		}
		return err
	})
}
