package prepare

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/placement"
)

// podTimeout limits the GET of a claim's pod, which is read to learn its AppGroup. Being near peers is only a
// preference, and must not hold up a prepare for long.
const podTimeout = 2 * time.Second

// addAppGroup reads the claim's pod, and stores the pod's AppGroup in allocation.Member, so that the claim can be
// placed near its peers. It does nothing unless NetworkAware is set and the claim has CPUs that are yet to be chosen.
func (p *Plugin) addAppGroup(ctx context.Context, allocation *placement.Allocation, claim *resourceapi.ResourceClaim) {
	record := p.Ledger.Get(allocation.Claim.UID)
	placed := record != nil && allocation.Matches(record)
	if placed || !p.NetworkAware || !allocation.HasCPUs() {
		return
	}
	if allocation.Member, allocation.MemberErr = p.member(ctx, claim); allocation.MemberErr != nil {
		klog.FromContext(ctx).Error(allocation.MemberErr, "Placing a claim without knowing its peers",
			"claim", klog.KObj(claim))
	}
}

// member returns the AppGroup membership of the first pod that a claim is reserved for,
// or nil if there is no such pod or the pod is in no AppGroup.
func (p *Plugin) member(ctx context.Context, claim *resourceapi.ResourceClaim) (*placement.Member, error) {
	consumers := status.PodsOf(claim.Namespace, claim.Status.ReservedFor)
	if len(consumers) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, podTimeout)
	defer cancel()
	pod, err := p.readPod(ctx, consumers[0])
	if err != nil {
		return nil, err
	}
	return placement.MemberOf(pod.Labels, pod.Annotations)
}

func (p *Plugin) readPod(ctx context.Context, ref status.Pod) (*corev1.Pod, error) {
	pod, err := p.Client.CoreV1().Pods(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the pod: %w", err)
	}
	if string(pod.UID) != ref.UID {
		return nil, fmt.Errorf("pod %s has been replaced", pod.Name)
	}
	return pod, nil
}
