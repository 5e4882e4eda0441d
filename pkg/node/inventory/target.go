package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/allocatable"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/preflight"
	"github.com/dranuma/dranuma/pkg/topology"
)

// gateRetry is how often a config that lacks a feature gate is tried again.
// Nothing announces that the API server has gained one.
const gateRetry = time.Minute

// target is what the node would offer if it had no claims.
type target struct {
	inputs  inputs
	machine *topology.Machine
	// configText is the last good config, and config its meaning.
	configText []byte
	config     v1alpha1.NodeConfig
	offer      *allocatable.Offer
	// pools are those to provision, and room is what the machine has for claims
	// while they are as they are.
	pools []allocatable.Pool
	room  *allocatable.Offer
	// expires is when to work it out again from the same inputs, if ever.
	expires time.Time
}

func (t target) follows(in inputs) bool {
	return reflect.DeepEqual(in, t.inputs) && (t.expires.IsZero() || time.Now().Before(t.expires))
}

// inputs is all that a target depends on, in a form that is cheap to get.
type inputs struct {
	machine    string
	configText []byte
	configErr  string
	kubelet    allocatable.Kubelet
	// features are those that the kubelet declares.
	features []string
	online   bool
}

// retarget brings the target up to date. Without a Node it assumes a default
// kubelet, and the group that the node was last in. It fails only if the node
// has never had a target.
func (inv *Inventory) retarget(ctx context.Context, node *corev1.Node) error {
	fingerprint, err := topology.Fingerprint(inv.HostRoot)
	in := inputs{machine: fingerprint, kubelet: allocatable.KubeletOf(node), online: node != nil}
	if node != nil {
		in.features = node.Status.DeclaredFeatures
	}
	text, readErr := inv.readConfig(node)
	if in.configText = text; readErr != nil {
		in.configErr = readErr.Error()
	}
	in.kubelet.ReservedCPUs = inv.reservedCPUs(ctx, node, in.kubelet)
	inv.machineErr = nil
	if err == nil && inv.target.follows(in) {
		return nil
	}
	machine := inv.target.machine
	if err == nil && (machine == nil || fingerprint != inv.target.inputs.machine) {
		machine, err = topology.Read(inv.HostRoot)
	}
	if err != nil && inv.target.machine != nil {
		// sysfs is inconsistent for a moment while a CPU goes offline.
		inv.machineErr = fmt.Errorf("read the machine: %w", err)
		return nil
	}
	if err != nil {
		return err
	}

	next, editErr := target{}, readErr
	if readErr == nil {
		next, editErr = inv.targetOf(ctx, machine, in, text)
	}
	var complaint string
	if editErr != nil {
		if next, complaint, err = inv.fallBack(ctx, machine, in); err != nil {
			return fmt.Errorf("%w; %w", editErr, err)
		}
		complaint += ", because " + editErr.Error()
	}
	if inv.Retire {
		next.offer.Devices, next.pools = nil, nil
	}
	if errors.As(editErr, new(*preflight.GateError)) {
		next.expires = time.Now().Add(gateRetry)
	}
	inv.target, inv.provision = next, provisioning{}
	if in.online {
		inv.Reporter.SetNode(ctx, v1alpha1.ReasonInvalidConfig, complaint)
	}
	return nil
}

// fallBack returns the target of a node whose config is bad, and what that is.
func (inv *Inventory) fallBack(ctx context.Context, machine *topology.Machine, in inputs) (target, string, error) {
	// A node whose group is not known yet makes do with the defaults until it is.
	if !inv.stored.exists() && (in.online || inv.GroupsFile == "") {
		return target{}, "", errors.New("the node has no earlier config to keep")
	}
	t, err := inv.targetOf(ctx, machine, in, inv.stored.Config)
	if err == nil {
		return t, "keeping the last good config", nil
	}
	// The machine or the cluster has changed under that one too. The defaults
	// could hand out what it reserves, but running claims still need the daemon.
	if t, err = inv.targetOf(ctx, machine, in, nil); err == nil {
		t.configText, t.offer.Devices = inv.stored.Config, nil
	}
	return t, "offering nothing", err
}

func (inv *Inventory) targetOf(ctx context.Context, machine *topology.Machine, in inputs, configText []byte) (t target, err error) {
	t = target{inputs: in, machine: machine, configText: configText}
	if t.config, err = config.DecodeNode(configText); err == nil {
		in.kubelet.CountedHugepages = inv.countedHugepages()
		err = t.divide(in.kubelet)
	}
	if err != nil {
		return target{}, fmt.Errorf("the NodeConfig does not apply: %w", err)
	}
	checked := inv.target.inputs.online && inv.target.config.NodeAllocatableMapping && slices.Equal(in.features, inv.target.inputs.features)
	if in.online && t.config.NodeAllocatableMapping && !checked {
		err = awaitGates(ctx, inv.Client, inv.NodeName, true)
	}
	return t, err
}

// readConfig returns the text of the node's config.
func (inv *Inventory) readConfig(node *corev1.Node) ([]byte, error) {
	if node == nil && inv.stored.exists() && inv.GroupsFile != "" {
		return inv.stored.Config, nil
	}
	path := inv.ConfigFile
	if inv.GroupsFile != "" && node != nil {
		groups, err := readGroups(inv.GroupsFile)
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

// awaitGates checks the cluster's feature gates, and waits for the API server if
// need be.
func awaitGates(ctx context.Context, client kubernetes.Interface, nodeName string, mapping bool) error {
	return wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		err := preflight.Gates(ctx, client, nodeName, mapping)
		if gate := (*preflight.GateError)(nil); err == nil || errors.As(err, &gate) {
			return true, err
		}
		klog.FromContext(ctx).Error(err, "Waiting for the API server")
		return false, nil
	})
}
