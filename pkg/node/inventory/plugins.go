package inventory

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/offer"
)

// askKubeletEvery is how often the kubelet is asked where the devices are. Its answer costs the API server nothing.
const askKubeletEvery = time.Minute

// pluginResources knows which NUMA nodes have the devices of each device plugin's resource.
type pluginResources struct {
	ask       func(context.Context) (map[string]mask.Set, error)
	numaNodes map[string]mask.Set
	err       error
	// askedAt is when the kubelet was last asked, and amounts are the extended resources that the Node had then.
	askedAt time.Time
	amounts corev1.ResourceList
}

// locate returns the NUMA nodes of each resource, given the Node's allocatable resources. It asks the kubelet when the
// Node's extended resources change, and otherwise only now and then. It never asks on a Node that has none. While the
// kubelet does not answer, its last answer is used.
func (p *pluginResources) locate(
	ctx context.Context, allocatable corev1.ResourceList, now time.Time,
) map[string]mask.Set {
	amounts := maps.Clone(allocatable)
	maps.DeleteFunc(amounts, func(name corev1.ResourceName, amount resource.Quantity) bool {
		return !offer.IsExtended(name) || amount.IsZero()
	})
	if len(amounts) == 0 {
		*p = pluginResources{ask: p.ask}
	} else if !equality.Semantic.DeepEqual(amounts, p.amounts) || now.Sub(p.askedAt) > p.askInterval() {
		numaNodes, err := p.ask(ctx)
		if p.askedAt, p.amounts, p.err = now, amounts, err; err == nil {
			p.numaNodes = numaNodes
		}
	}
	return p.numaNodes
}

// askInterval is short while the last answer lacks a resource of the Node. A kubelet that has just restarted lists no
// devices until their plugins have registered again, and the Node may never show that.
func (p *pluginResources) askInterval() time.Duration {
	if p.err != nil || len(p.numaNodes) < len(p.amounts) {
		return askKubeletEvery / 10
	}
	return askKubeletEvery
}

func (p *pluginResources) warnings() []string {
	if p.err == nil {
		return nil
	}
	return []string{"the NUMA nodes of device plugins' devices may be out of date; check hostPaths.kubeletRoot: " +
		p.err.Error()}
}
