package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// gkeAdmission admits a pod of a critical priority class only if a ResourceQuota covers the class, as GKE does.
const gkeAdmission = `apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins:
- name: ResourceQuota
  configuration:
    apiVersion: apiserver.config.k8s.io/v1
    kind: ResourceQuotaConfiguration
    limitedResources:
    - resource: pods
      matchScopes:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical]}
`

// renderEverything returns the documents of a chart with every workload turned on, by their kind.
func renderEverything(t *testing.T, args ...string) map[string][]string {
	t.Helper()
	manifest, err := render(t, append(args, "--set=controller.enabled=true,networkAware.enabled=true")...)
	must(t, err)
	byKind := map[string][]string{}
	for document := range strings.SplitSeq(manifest, "\n---\n") {
		var meta metav1.TypeMeta
		must(t, yaml.Unmarshal([]byte(document), &meta))
		byKind[meta.Kind] = append(byKind[meta.Kind], document)
	}
	return byKind
}

// workload decodes a DaemonSet, Deployment or Job. All three have their pod in spec.template.
func workload(t *testing.T, document string) (w appsv1.Deployment) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(document), &w))
	return w
}

func TestGKEAdmitsTheChartsPodsOnlyUnderItsQuotas(t *testing.T) {
	t.Parallel()
	admission := filepath.Join(t.TempDir(), "admission.yaml")
	must(t, os.WriteFile(admission, []byte(gkeAdmission), 0o600))
	cluster := privateCluster(t, nil, "--admission-control-config-file="+admission)
	quotas := cluster.Client.CoreV1().ResourceQuotas(fakenode.Release)
	rendered := renderEverything(t, "--namespace="+fakenode.Release)
	create := func(kind string) error {
		p := &corev1.Pod{Name: "pod", Spec: workload(t, rendered[kind][0]).Spec.Template.Spec}
		p.Spec.ServiceAccountName = fakenode.Release // The only one that is installed.
		_, err := cluster.Client.CoreV1().Pods(fakenode.Release).Create(t.Context(), p, dryRun)
		return err
	}
	eventually(t, func() error { return errors.Join(create("DaemonSet"), create("Deployment")) })

	must(t, quotas.Delete(t.Context(), fakenode.Release, metav1.DeleteOptions{}))
	for _, kind := range []string{"DaemonSet", "Deployment", "Job"} {
		eventually(t, func() error {
			if create(kind) == nil {
				return errors.New("the pod of the " + kind + " is admitted without a quota")
			}
			return nil
		})
		refused(t, create(kind), "insufficient quota to match these scopes")
	}

	// The Job runs after an uninstall, when only the objects of its own Helm hook exist.
	const hook = "helm.sh/hook"
	for _, document := range rendered["ResourceQuota"] {
		var quota corev1.ResourceQuota
		must(t, yaml.UnmarshalStrict([]byte(document), &quota))
		if quota.Annotations[hook] == workload(t, rendered["Job"][0]).Annotations[hook] {
			_, err := quotas.Create(t.Context(), &quota, metav1.CreateOptions{})
			must(t, err)
		}
	}
	eventually(t, func() error { return create("Job") })
}

func TestChartHasNoQuotaWithoutACriticalPriorityClass(t *testing.T) {
	t.Parallel()
	rendered := renderEverything(t, "--set=priorityClassName=high,controller.priorityClassName=")
	equal(t, "ResourceQuotas", len(rendered["ResourceQuota"]), 0)
}

func TestOpenShiftChoosesTheUserOfTheControllerAndTheJob(t *testing.T) {
	t.Parallel()
	plain, openShift := renderEverything(t), renderEverything(t, "--api-versions=security.openshift.io/v1")
	for _, kind := range []string{"Deployment", "Job"} {
		security := workload(t, openShift[kind][0]).Spec.Template.Spec.SecurityContext
		equal(t, kind+" has a user or group", security.RunAsUser != nil || security.RunAsGroup != nil, false)
		equal(t, kind+" must not be root", *security.RunAsNonRoot, true)
		// The image names no user, so anywhere else the pod must.
		equal(t, kind+"'s user elsewhere", *workload(t, plain[kind][0]).Spec.Template.Spec.SecurityContext.RunAsUser, 65532)
	}
}

func TestDaemonMayUseOpenShiftsPrivilegedSCCAndNoOther(t *testing.T) {
	t.Parallel()
	for scc, want := range map[string]bool{"privileged": true, "anyuid": false} {
		review, err := shared.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: "system:serviceaccount:" + fakenode.Release + ":" + fakenode.Release,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: fakenode.Release, Verb: "use", Group: "security.openshift.io", Resource: "securitycontextconstraints", Name: scc,
				},
			},
		}, metav1.CreateOptions{})
		must(t, err)
		equal(t, "use of "+scc, review.Status.Allowed, want)
	}
}
