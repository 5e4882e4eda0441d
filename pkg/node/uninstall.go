package node

import (
	"context"
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/offer"
)

// CheckUninstall returns an error that names the claims which have this driver's devices, if there are any. Each is
// prepared or about to be, and its pod cannot finish terminating without the daemon.
func CheckUninstall(ctx context.Context, client kubernetes.Interface) error {
	var names []string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.ResourceV1().ResourceClaims(metav1.NamespaceAll).List(ctx, options)
	})
	isOurs := func(result resourceapi.DeviceRequestAllocationResult) bool {
		return result.Driver == v1alpha1.DriverName
	}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		claim, ok := object.(*resourceapi.ResourceClaim)
		if ok && slices.ContainsFunc(offer.ResultsOf(claim), isOurs) {
			names = append(names, claim.Namespace+"/"+claim.Name)
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("list ResourceClaims: %w", err)
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("these claims still need the driver, without which their pods cannot end: %s. "+
		`Run "helm rollback" with the release's current revision, upgrade with --set retire=true, delete those pods, `+
		`and uninstall again. "helm uninstall --no-hooks" skips this check`, cli.ShortList{Max: 10, And: " and "}.Join(names))
}
