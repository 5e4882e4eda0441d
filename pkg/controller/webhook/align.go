// Package webhook has two of the controller's admission webhooks: [Aligner] gives labelled
// pods a claim, and [Validator] refuses claims and classes that could never work.
package webhook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/controller/claimtemplate"
	"github.com/dranuma/dranuma/pkg/convert"
)

// Aligner is the mutating webhook for pods labelled dra.numa/align=true. It converts such a
// pod to use a claim, and creates the ResourceClaimTemplate for that claim. A pod whose label
// is neither "true" nor "false" gets only a warning.
type Aligner struct {
	Options   convert.Options
	Templates claimtemplate.Store
	// Slices reads this driver's ResourceSlices, which [TrimSlice] may have trimmed. It is used only for pods that are
	// aligned with a device plugin's resource.
	Slices client.Reader
}

// Handle implements [admission.Handler]. It denies a labelled pod that cannot be converted. The API server may call
// Handle again for the same pod, and the pod then changes only if another webhook has edited it in between.
func (a Aligner) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decode the pod: %w", err))
	}
	switch value, labelled := pod.Labels[v1alpha1.LabelAlign]; {
	case !labelled || value == "false":
		return admission.Allowed("")
	case value != "true":
		return admission.Allowed("").WithWarnings(convert.LabelWarning(value))
	}
	// Admit a mirror pod unchanged, with a warning. A mirror pod stands for a static pod that the kubelet already runs.
	// Denying the mirror pod would not stop the static pod, but only hide it from the API server.
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		const warning = "a static pod cannot have a claim, so " + v1alpha1.LabelAlign + " has no effect"
		return admission.Allowed("").WithWarnings(warning)
	}
	pod.Namespace = request.Namespace

	converted, warnings, err := a.align(ctx, &pod, ptr.Deref(request.DryRun, false))
	switch {
	case errors.As(err, new(claimtemplate.RefusedError)):
		return admission.Denied(fmt.Sprintf("the pod is labelled %s, and cannot be aligned: %v", v1alpha1.LabelAlign, err))
	case err != nil:
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return patch(&pod, converted).WithWarnings(warnings...)
}

// align returns a converted copy of a pod and the warnings for its author, once the pod's template exists.
func (a Aligner) align(ctx context.Context, pod *corev1.Pod, dryRun bool) (*corev1.Pod, []string, error) {
	result, err := a.Templates.Convert(ctx, pod, a.Options)
	if err != nil {
		return nil, nil, err
	}
	warnings := slices.Concat(result.Warnings, a.resourceWarnings(ctx, result.Resources))
	if result.Template == nil {
		return pod, warnings, nil // "kubectl-numa convert" has converted the pod, and the user owns its claim template
	}
	claimWarnings, err := a.Templates.CheckOtherClaims(ctx, pod)
	if err != nil {
		return nil, nil, err
	}
	converted := *pod
	converted.ObjectMeta, converted.Spec = result.Pod.ObjectMeta, result.Pod.Spec
	template, err := claimtemplate.Attach(&converted, result.Template.Spec.Spec)
	if err != nil {
		return nil, nil, err
	}
	return &converted, append(warnings, claimWarnings...), a.Templates.Ensure(ctx, template, result.Copied, dryRun)
}

// patch returns the admission response whose JSON patch turns the first pod into the second. Both pods have been
// decoded into Go types, so both lack any fields that only a newer API server knows. A patch computed against the
// request's raw JSON would delete those fields.
func patch(from, to *corev1.Pod) admission.Response {
	before, errBefore := json.Marshal(from)
	after, errAfter := json.Marshal(to)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return admission.Errored(http.StatusInternalServerError, fmt.Errorf("encode the pod: %w", err))
	}
	return admission.PatchResponseFromRaw(before, after)
}
