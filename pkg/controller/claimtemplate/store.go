package claimtemplate

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/pkg/convert"
)

// Store reads and writes the ResourceClaimTemplates of converted pods at the API server.
type Store struct {
	// Client must have no cache. The manager's cache lacks the ResourceClaimTemplates that users create, and may still
	// show a deleted template.
	Client client.Client
}

// Convert calls [convert.Pod] with the ResourceClaimTemplates that the pod is to be aligned with. If the pod cannot be
// converted, the error is a [RefusedError].
func (s Store) Convert(ctx context.Context, pod *corev1.Pod, options convert.Options) (convert.Result, error) {
	var templates []resourceapi.ResourceClaimTemplate
	for _, name := range convert.TemplatesNeeded(asTemplate(pod)) {
		var template resourceapi.ResourceClaimTemplate
		if err := s.Client.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &template); err == nil {
			templates = append(templates, template)
		} else if !apierrors.IsNotFound(err) {
			return convert.Result{}, fmt.Errorf("read ResourceClaimTemplate %q: %w", name, err)
		}
	}
	result, err := convert.Pod(asTemplate(pod), options, templates...)
	if err != nil {
		return result, RefusedError(err.Error())
	}
	return result, nil
}

func asTemplate(pod *corev1.Pod) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

// Ensure creates a ResourceClaimTemplate if it is missing. If the template exists and has annotationUnusedSince, Ensure
// removes that annotation, so that the template is not deleted. A dry run makes the same checks and changes nothing.
//
// Ensure refuses to create a template that asks for admin access or for another driver's devices, except in the
// requests that [Store.Convert] has copied from other templates of the namespace. It also refuses if a different
// template already has the same name. In these cases the error wraps a [RefusedError].
func (s Store) Ensure(
	ctx context.Context, template *resourceapi.ResourceClaimTemplate, copied []string, dryRun bool,
) error {
	api := s.Client
	if dryRun {
		api = client.NewDryRunClient(api)
		ctx = klog.NewContext(ctx, klog.FromContext(ctx).WithValues("dryRun", true))
	}
	raced := func(err error) bool {
		return apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err)
	}
	err := retry.OnError(retry.DefaultRetry, raced, func() error { return ensure(ctx, api, template, copied) })
	if err != nil {
		return fmt.Errorf("provide ResourceClaimTemplate %s: %w", template.Name, err)
	}
	return nil
}

func ensure(
	ctx context.Context, api client.Client, template *resourceapi.ResourceClaimTemplate, copied []string,
) error {
	var stored resourceapi.ResourceClaimTemplate
	switch err := api.Get(ctx, client.ObjectKeyFromObject(template), &stored); {
	case apierrors.IsNotFound(err):
		if err := checkRequests(ctx, api, template.Spec.Spec.Devices.Requests, copied); err != nil {
			return err
		}
		klog.FromContext(ctx).V(2).Info("Creating a template", "template", klog.KObj(template))
		return api.Create(ctx, template.DeepCopy())
	case err != nil:
		return err
	case !isManaged(&stored):
		return refuse("one of that name exists that is not the controller's, or has other content; delete it")
	}
	return unmark(ctx, api, &stored)
}

// unmark removes annotationUnusedSince from a ResourceClaimTemplate. It uses an update, because a patch would re-encode
// the opaque parameters, and the API server can mistake the new encoding for a change to the immutable spec.
func unmark(ctx context.Context, api client.Writer, template *resourceapi.ResourceClaimTemplate) error {
	if _, marked := template.Annotations[annotationUnusedSince]; !marked {
		return nil
	}
	delete(template.Annotations, annotationUnusedSince)
	return api.Update(ctx, template)
}
