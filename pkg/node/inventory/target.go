package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/node/backoff"
	"github.com/dranuma/dranuma/pkg/node/preflight"
	"github.com/dranuma/dranuma/pkg/offer"
)

// gateRetry is how often a NodeConfig that needs a missing feature gate is tried again. Polling is
// needed because nothing announces that the API server has enabled a gate.
const gateRetry = time.Minute

// target holds the offer that the node would publish if no existing claim stood in the way, together with the machine
// and the NodeConfig from which that offer was computed.
type target struct {
	inputs  inputs
	machine *machine.Machine
	// configText is the text of the last valid NodeConfig.
	configText []byte
	// config is the decoded form of configText. It is the default NodeConfig if configText no longer suits the machine or
	// the cluster.
	config v1alpha1.NodeConfig
	offer  *offer.Offer
	// pools are the sizes that the config wants the hugepage pools to have.
	pools []offer.HugepagePool
	// unresized is the largest offer that the machine could make with its hugepage pools at their current sizes. It is
	// never published. The daemon compares it with what claims have taken, to see how far the hugepage pools can be
	// resized.
	unresized *offer.Offer
	// expires, if not zero, is when to compute the target offer again even if its inputs are the same. It is set while the
	// NodeConfig needs a feature gate that is off.
	expires time.Time
}

func (t target) isCurrent(in inputs) bool {
	return reflect.DeepEqual(in, t.inputs) && (t.expires.IsZero() || time.Now().Before(t.expires))
}

// inputs is everything that a target depends on, in a form that is cheap to read and compare.
type inputs struct {
	// machine is the result of [machine.Fingerprint], which changes when the hardware does.
	machine    string
	configText []byte
	configErr  string
	kubelet    offer.Kubelet
	// cgroupsErr, if set, says why kubelet.Withheld may be incomplete.
	cgroupsErr string
	// features is the Node's status.declaredFeatures, in which the kubelet lists features that it supports. When that list
	// changes, the daemon checks again that the feature gates which the NodeConfig needs are on.
	features []string
	// hasNode is false until the Node has been read from the API server.
	hasNode bool
}

// updateTarget computes the target offer again if the machine, the NodeConfig, the kubelet's settings or the CPUs that
// the host withholds have changed. The given Node is nil at the daemon's start. In that case updateTarget uses the
// kubelet's last known CPU reservation, and the NodeConfig that [Inventory.readConfig] chooses without a Node.
//
// A bad NodeConfig causes a warning on the Node. It causes an error only if there is no other NodeConfig to fall back
// on.
func (inv *Inventory) updateTarget(ctx context.Context, node *corev1.Node) error {
	in := inputs{kubelet: offer.KubeletOf(node), hasNode: node != nil}
	if node != nil {
		in.features = node.Status.DeclaredFeatures
	}
	text, readErr := inv.readConfig(node)
	if in.configText = text; readErr != nil {
		in.configErr = readErr.Error()
	}
	in.kubelet.ReservedCPUs = inv.reservedCPUs(ctx, node, in.kubelet)
	if node == nil {
		in.kubelet.MilliCPU = inv.stored.KubeletMilliCPU
	} else {
		in.kubelet.Resources = inv.plugins.locate(ctx, node.Status.Allocatable, time.Now())
	}
	m, err := inv.readHost(&in, time.Now())
	if inv.machineErr = nil; err != nil && inv.target.machine != nil {
		// Keep the last target and only note the error, because sysfs is inconsistent for a moment while a CPU goes offline.
		inv.machineErr = fmt.Errorf("read the machine: %w", err)
		return nil
	}
	if err != nil || inv.target.isCurrent(in) {
		return err
	}

	next, configErr := target{}, readErr
	if readErr == nil {
		next, configErr = inv.targetOf(ctx, m, in, text)
	}
	var warning string
	if configErr != nil {
		if next, warning, err = inv.fallBack(ctx, m, in); err != nil {
			return fmt.Errorf("%w; %w", configErr, err)
		}
		warning += ", because " + configErr.Error()
	}
	if inv.Retire {
		next.offer.Devices, next.pools = nil, nil
	}
	if errors.As(configErr, new(*preflight.GateError)) {
		next.expires = time.Now().Add(backoff.Jitter(gateRetry))
	}
	inv.target, inv.provision = next, provisioning{}
	if in.hasNode {
		inv.Reporter.SetNodeWarning(ctx, v1alpha1.ReasonInvalidConfig, warning)
	}
	return nil
}

// fallBack returns the [target] to use when the NodeConfig cannot be read or applied, normally that of the last valid
// NodeConfig. It also returns a phrase for the Node's warning, such as "keeping the last good config".
func (inv *Inventory) fallBack(ctx context.Context, m *machine.Machine, in inputs) (target, string, error) {
	// A new node has no earlier NodeConfig to fall back on, so fail. But do not fail yet if there are node groups and the
	// Node has not been read. The Node's labels may still select a node group whose NodeConfig is valid, and the default
	// NodeConfig is used until the labels are known.
	awaitsLabels := !in.hasNode && inv.GroupsFile != ""
	if !inv.stored.exists() && !awaitsLabels {
		return target{}, "", errors.New("the node has no earlier config to keep")
	}
	t, err := inv.targetOf(ctx, m, in, inv.stored.Config)
	if err == nil {
		return t, "keeping the last good config", nil
	}
	// The last valid NodeConfig no longer suits the machine or the cluster either. Running claims still need the daemon,
	// so it carries on with the default NodeConfig. It offers no devices, because the defaults could hand out CPUs or
	// memory that the admin has reserved.
	if t, err = inv.targetOf(ctx, m, in, nil); err == nil {
		t.configText, t.offer.Devices = inv.stored.Config, nil
	}
	return t, "offering nothing", err
}

// targetOf decodes the given text as a NodeConfig. It computes what machine m should offer under that NodeConfig, and
// how large the hugepage pools should be. It fails if the NodeConfig is invalid, does not suit the machine, or needs a
// feature gate that is off.
func (inv *Inventory) targetOf(ctx context.Context, m *machine.Machine, in inputs, text []byte) (t target, err error) {
	t = target{inputs: in, machine: m, configText: text}
	if t.config, err = config.DecodeNode(text); err == nil {
		in.kubelet.CountedHugepages = inv.countedHugepages()
		err = t.computeOffers(in.kubelet)
	}
	if err != nil {
		return target{}, fmt.Errorf("the NodeConfig does not apply: %w", err)
	}
	old := &inv.target
	gatesChecked := old.inputs.hasNode && old.config.NodeAllocatableMapping &&
		slices.Equal(in.features, old.inputs.features)
	if in.hasNode && t.config.NodeAllocatableMapping && !gatesChecked {
		err = awaitGates(ctx, inv.Client, inv.NodeName, true)
	}
	return t, err
}

// readConfig returns the text of the NodeConfig that applies to the node, or nil if there is none. It reads the file of
// the node's node group, or ConfigFile if the node is in no node group.
//
// The given Node is nil at the daemon's start, so the node group is unknown then. In that case, if there are node
// groups, readConfig returns the NodeConfig that the previous daemon saved in offer.json. If nothing was saved, it
// reads ConfigFile.
func (inv *Inventory) readConfig(node *corev1.Node) ([]byte, error) {
	if node == nil && inv.stored.exists() && inv.GroupsFile != "" {
		return inv.stored.Config, nil
	}
	path := inv.ConfigFile
	if inv.GroupsFile != "" && node != nil {
		groups, err := inv.groups.read(inv.GroupsFile)
		if err != nil {
			return nil, err
		}
		path = cmp.Or(configOf(groups, node.Labels), path)
	}
	if path == "" {
		return nil, nil
	}
	return config.ReadFile(path)
}

// awaitGates returns a [preflight.GateError] if the cluster lacks a feature gate that the driver needs. If the
// "mapping" parameter is true, it also checks the gate that the NodeConfig's nodeAllocatableMapping needs. While the
// API server cannot be reached, awaitGates retries until ctx ends.
func awaitGates(ctx context.Context, client kubernetes.Interface, nodeName string, mapping bool) error {
	delays := wait.Backoff{Duration: time.Second, Factor: 2, Cap: 10 * time.Second, Steps: math.MaxInt, Jitter: 1}
	return delays.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := preflight.Gates(ctx, client, nodeName, mapping)
		if err == nil || errors.As(err, new(*preflight.GateError)) {
			return true, err
		}
		klog.FromContext(ctx).Error(err, "Waiting for the API server")
		return false, nil
	})
}
