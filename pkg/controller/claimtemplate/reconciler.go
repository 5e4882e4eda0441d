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

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/convert"
)

// templateIndex names the cache's index that finds pods by the name of the ResourceClaimTemplate that they need.
const templateIndex = "needsTemplate"

// reconciler looks after the ResourceClaimTemplates that the controller creates for converted pods. It deletes a
// template that no pod needs any more, and recreates a missing template that a pod still needs.
type reconciler struct {
	store Store
	cache client.Reader
	grace time.Duration
	// options are those with which the webhook converts pods.
	options convert.Options
}

// AddReconciler makes mgr, while it is the leader, delete and restore the ResourceClaimTemplates of converted pods. A
// template is deleted once no pod has needed it for the grace period. A missing template is recreated if a pod needs
// it.
//
// The grace period must be longer than the time that it takes to admit a pod. The webhook creates a template before the
// API server stores the pod, so the template looks unused in between.
func AddReconciler(
	ctx context.Context, mgr manager.Manager, store Store, options convert.Options, grace time.Duration,
) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, templateIndex, neededTemplate); err != nil {
		return fmt.Errorf("index pods by template: %w", err)
	}
	return builder.ControllerManagedBy(mgr).
		Named("templates").
		For(&resourceapi.ResourceClaimTemplate{}).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(requestFor)).
		Complete(reconciler{store: store, cache: mgr.GetCache(), grace: grace, options: options})
}

// neededTemplate is the index function of templateIndex. It returns the name of the ResourceClaimTemplate that a pod
// needs, if any. A pod needs its template until the pod has finished or is being deleted. This holds even after the
// pod's claim has been created, because Kubernetes uses the template again if that claim is deleted.
func neededTemplate(object client.Object) []string {
	pod := object.(*corev1.Pod)
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if name := templateName(pod); name != "" && pod.DeletionTimestamp == nil && !finished {
		return []string{name}
	}
	return nil
}

func requestFor(_ context.Context, pod client.Object) []reconcile.Request {
	if name := templateName(pod.(*corev1.Pod)); name != "" {
		return []reconcile.Request{{Namespace: pod.GetNamespace(), Name: name}}
	}
	return nil
}

// Reconcile implements [reconcile.Reconciler] for one ResourceClaimTemplate.
func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	var pods corev1.PodList
	needIt := client.MatchingFields{templateIndex: request.Name}
	err = r.cache.List(ctx, &pods, client.InNamespace(request.Namespace), needIt, client.UnsafeDisableDeepCopy)
	if err != nil {
		return result, err
	}
	var template resourceapi.ResourceClaimTemplate
	switch err = r.cache.Get(ctx, request.NamespacedName, &template); {
	case apierrors.IsNotFound(err):
		return result, r.restore(ctx, pods.Items)
	case err != nil || !isManaged(&template):
		return result, err
	case len(pods.Items) > 0:
		err = unmark(ctx, r.store.Client, &template)
	default:
		result.RequeueAfter, err = r.expire(ctx, &template)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		err = nil // the cache is stale, and its update will trigger another Reconcile
	}
	return result, err
}

// restore recreates the missing ResourceClaimTemplate that the given pods need. Each pod has a copy of the template's
// spec in an annotation, and the first intact copy is used.
func (r reconciler) restore(ctx context.Context, pods []corev1.Pod) (err error) {
	for i := range pods {
		template := fromAnnotation(&pods[i])
		if template == nil {
			continue
		}
		var copied []string
		if copied, err = r.copiedRequests(ctx, &pods[i], template); err != nil {
			continue
		}
		err = r.store.Ensure(ctx, template, copied, false)
		if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
			return nil
		}
		return err
	}
	return err
}

// copiedRequests returns the names of the requests that the template from a pod's annotation has from the templates
// that the pod is aligned with. The pod's author can write the annotation, so the requests count as copied only if
// converting the pod again gives the same template.
func (r reconciler) copiedRequests(
	ctx context.Context, pod *corev1.Pod, template *resourceapi.ResourceClaimTemplate,
) ([]string, error) {
	if _, merged := pod.Annotations[v1alpha1.AnnotationOriginalClaims]; !merged {
		return nil, nil
	}
	unbound := pod.DeepCopy()
	unbound.Spec.NodeName = ""
	result, err := r.store.Convert(ctx, unbound, r.options)
	if err != nil {
		return nil, err
	}
	again, err := Attach(unbound, result.Needs.Spec.Spec)
	if err == nil && again.Name != template.Name {
		err = refuse("pod %s, or a template that it is aligned with, has changed; create the pod again", pod.Name)
	}
	return result.Copied, err
}

// expire deletes an unused ResourceClaimTemplate in two steps. The first call marks the template with the current time,
// in annotationUnusedSince. A later call deletes the template if r.grace has passed since then, and otherwise returns
// how much of r.grace remains.
func (r reconciler) expire(ctx context.Context, template *resourceapi.ResourceClaimTemplate) (time.Duration, error) {
	since, err := time.Parse(time.RFC3339Nano, template.Annotations[annotationUnusedSince])
	if err != nil {
		now := time.Now().UTC().Format(time.RFC3339Nano)
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, annotationUnusedSince, now)
		return 0, r.store.Client.Update(ctx, template)
	}
	if left := r.grace - time.Since(since); left > 0 {
		return left, nil
	}
	klog.FromContext(ctx).V(2).Info("Deleting an unused template", "template", klog.KObj(template))
	unchanged := client.Preconditions{UID: &template.UID, ResourceVersion: &template.ResourceVersion}
	return 0, r.store.Client.Delete(ctx, template, unchanged)
}
