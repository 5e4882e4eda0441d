package claimtemplate

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// indexNeeds finds the pods that need a template.
const indexNeeds = "needsTemplate"

// keeper deletes unused templates, and restores needed ones.
type keeper struct {
	store Store
	cache client.Reader
	grace time.Duration
}

// Keep has the leader delete each template that no pod has needed for grace, and
// restore those that are missing. grace must outlast the admission of a pod.
func Keep(ctx context.Context, mgr manager.Manager, store Store, grace time.Duration) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, indexNeeds, needs); err != nil {
		return fmt.Errorf("index pods by template: %w", err)
	}
	return builder.ControllerManagedBy(mgr).
		Named("templates").
		For(&resourceapi.ResourceClaimTemplate{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(templateOf)).
		Complete(keeper{store: store, cache: mgr.GetCache(), grace: grace})
}

// needs returns the template from which a claim may yet be made for a pod. That
// includes a pod that has its claim, since a deleted claim is replaced.
func needs(object client.Object) []string {
	pod := object.(*corev1.Pod)
	ended := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if name := usedBy(pod); name != "" && !ended {
		return []string{name}
	}
	return nil
}

func templateOf(_ context.Context, pod client.Object) []reconcile.Request {
	if name := usedBy(pod.(*corev1.Pod)); name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: pod.GetNamespace(), Name: name}}}
	}
	return nil
}

// Reconcile implements [reconcile.Reconciler] for one template.
func (k keeper) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	var pods corev1.PodList
	err = k.cache.List(ctx, &pods, client.InNamespace(request.Namespace), client.MatchingFields{indexNeeds: request.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return result, err
	}
	var template resourceapi.ResourceClaimTemplate
	switch err = k.cache.Get(ctx, request.NamespacedName, &template); {
	case apierrors.IsNotFound(err):
		return result, k.restore(ctx, pods.Items)
	case err != nil || !ours(&template):
		return result, err
	case len(pods.Items) > 0:
		err = unmark(ctx, k.store.Client, &template)
	default:
		result.RequeueAfter, err = k.retire(ctx, &template)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		err = nil // the change that the cache lacks will bring the template back here
	}
	return result, err
}

// restore makes a template from the first of its pods with an intact record.
func (k keeper) restore(ctx context.Context, pods []corev1.Pod) error {
	for i := range pods {
		if template := recorded(&pods[i]); template != nil {
			if err := k.store.Ensure(ctx, template, false); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
				return err
			}
			break
		}
	}
	return nil
}

// retire marks an unused template, or deletes it once the mark is old enough.
// Until then, it returns the time that is left.
func (k keeper) retire(ctx context.Context, template *resourceapi.ResourceClaimTemplate) (time.Duration, error) {
	since, err := time.Parse(time.RFC3339Nano, template.Annotations[annotationUnusedSince])
	if err != nil {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotationUnusedSince, time.Now().UTC().Format(time.RFC3339Nano))
		return 0, k.store.Client.Update(ctx, template)
	}
	if left := k.grace - time.Since(since); left > 0 {
		return left, nil
	}
	klog.FromContext(ctx).V(2).Info("Deleting an unused template", "template", klog.KObj(template))
	return 0, k.store.Client.Delete(ctx, template, client.Preconditions{UID: &template.UID, ResourceVersion: &template.ResourceVersion})
}
