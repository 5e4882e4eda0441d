// Package webhook holds the controller's admission webhooks.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/claimtemplate"
	"github.com/dranuma/dranuma/pkg/convert"
)

// Aligner converts labelled pods as they are created, and provides their templates.
type Aligner struct {
	Options   convert.Options
	Templates claimtemplate.Store
}

// Handle implements [admission.Handler]. A second call for a pod changes only what
// other webhooks have changed in between.
func (a Aligner) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the pod: %w", err))
	}
	if pod.Labels[v1alpha1.LabelAlign] != "true" {
		return admission.Allowed("")
	}
	// A static pod runs already, and a denial would only hide it.
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return admission.Allowed("").WithWarnings("a static pod cannot have a claim, so " + v1alpha1.LabelAlign + " has no effect")
	}
	pod.Namespace = request.Namespace

	result, err := convert.Pod(corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, a.Options)
	if err != nil {
		return deny(err)
	}
	if result.Template == nil {
		return admission.Allowed("") // "kubectl-numa convert" gave it a template, which is its author's
	}
	converted := pod
	converted.ObjectMeta, converted.Spec = result.Pod.ObjectMeta, result.Pod.Spec
	switch err := a.provide(ctx, &converted, result.Template.Spec.Spec, ptr.Deref(request.DryRun, false)); {
	case errors.As(err, new(claimtemplate.RefusedError)):
		return deny(err)
	case err != nil:
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return patch(&pod, &converted)
}

func (a Aligner) provide(ctx context.Context, pod *corev1.Pod, spec resourceapi.ResourceClaimSpec, dryRun bool) error {
	if err := a.Templates.CheckOtherClaims(ctx, pod); err != nil {
		return err
	}
	template, err := claimtemplate.Attach(pod, spec)
	if err != nil {
		return err
	}
	return a.Templates.Ensure(ctx, template, dryRun)
}

func deny(reason error) admission.Response {
	return admission.Denied(fmt.Sprintf("the pod is labelled %s, and cannot be aligned: %v", v1alpha1.LabelAlign, reason))
}

// patch compares two decoded pods, and not the request's JSON with a decoded one,
// so it leaves alone the fields that a newer API server knows.
func patch(from, to *corev1.Pod) admission.Response {
	before, errBefore := json.Marshal(from)
	after, errAfter := json.Marshal(to)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("encode the pod: %w", err))
	}
	return admission.PatchResponseFromRaw(before, after)
}
