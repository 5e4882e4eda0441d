package plugin

import (
	"context"
	"fmt"
	"slices"
	"time"

	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/network/near"
)

// podTimeout is the longest that a preference may hold up a prepare.
const podTimeout = 2 * time.Second

// withMember adds its pod's place in an AppGroup to an order whose CPUs are yet to
// be chosen.
func (p *Plugin) withMember(ctx context.Context, order assign.Order, consumers []resourceapi.ResourceClaimConsumerReference) assign.Order {
	if record := p.Ledger.Get(order.Claim.UID); !order.HasCPUs() || record != nil && order.FilledBy(record) {
		return order
	}
	if order.Member, order.MemberErr = p.member(ctx, order.Claim.Namespace, consumers); order.MemberErr != nil {
		klog.FromContext(ctx).Error(order.MemberErr, "Placing a claim without knowing its peers", "claim", klog.KRef(order.Claim.Namespace, order.Claim.Name))
	}
	return order
}

// member reads the first pod that a claim is reserved for.
func (p *Plugin) member(ctx context.Context, namespace string, consumers []resourceapi.ResourceClaimConsumerReference) (*ledger.Member, error) {
	i := slices.IndexFunc(consumers, func(c resourceapi.ResourceClaimConsumerReference) bool {
		return c.APIGroup == "" && c.Resource == "pods"
	})
	if i < 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	pod, err := p.Client.CoreV1().Pods(namespace).Get(ctx, consumers[i].Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the pod: %w", err)
	}
	if pod.UID != consumers[i].UID {
		return nil, fmt.Errorf("pod %s has been replaced", pod.Name)
	}
	return near.MemberOf(pod.Labels, pod.Annotations)
}
