package doctor

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/protection"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
)

// checkPromises reports each claim whose memory or hugepages others use or can take. It is silent about a ledger or a
// roster that cannot be read, because the other checks report those.
func (r *Report) checkPromises(ctx context.Context, opts Options, m *machine.Machine) {
	records, _, ledgerErr := ledger.Read(opts.LedgerDir())
	nodeState, rosterErr := opts.Host().Roster.NodeState()
	if len(records) == 0 || ledgerErr != nil || rosterErr != nil {
		return
	}
	specs, specsErr := listPods(ctx, opts)
	measured, err := protection.Measure(protection.Sources{
		HostRoot: opts.HostRoot, Host: opts.Host(), Machine: m, Node: nodeState, Records: records, Specs: specs,
	})
	if err != nil {
		r.add(fixAccess, "the use of memory and hugepages cannot be read: %v", err)
	}
	if specsErr != nil && !measured.Promised(plan.Memory).IsZero() {
		r.Skipped = append(r.Skipped, fmt.Sprintf("the memory that pods request and do not use yet: %v", specsErr))
	}
	for _, f := range measured.Shortfalls() {
		r.add(f.Fix(), "claim %s: %s", find(records, f.ClaimUID), f)
	}
}

// listPods returns the node's pods by UID.
func listPods(ctx context.Context, opts Options) (map[string]*corev1.Pod, error) {
	if opts.Client == nil {
		return nil, errors.New("reading their specs needs --node-name and a way to the API server")
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", opts.NodeName).String()}
	list, err := opts.Client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, onNode)
	if err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	return protection.ByCgroupUID(pods), nil
}
