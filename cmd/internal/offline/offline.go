// Package offline works out what a node would offer, for the commands that need no cluster: `dranuma topology`,
// `dranuma slices` and `kubectl numa simulate`. It has their flags for choosing a machine and a NodeConfig.
package offline

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/config"
	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
)

// Flags holds the command-line flags with which the user chooses a machine and its NodeConfig.
type Flags struct {
	// ReadWithheld, if not nil, finds the CPUs that the cgroups below hostRoot keep from all pods. The command supplies
	// it, because the kubectl plugin has no code for cgroups.
	ReadWithheld func(hostRoot string, online mask.Set) (offer.Withholdings, error)

	configPath, hostRoot *string
	// spec is the value of --machine, which describes a made-up machine. It is nil if the command has no such flag.
	spec *string
}

const configUsage = "a NodeConfig `file`, in YAML or JSON"

// AddFlags gives cmd the flags --config and --host-root. Without --host-root, the command examines the machine that it
// runs on.
func AddFlags(cmd *cobra.Command) Flags {
	return Flags{
		configPath: cmd.Flags().String("config", "", configUsage),
		hostRoot:   cmd.Flags().String("host-root", "/", "the `directory` that holds the machine's sys/ and proc/"),
	}
}

// AddFlagsWithSpec gives cmd the flags --config, --host-root and --machine. The last describes a made-up machine, such
// as "sockets=2,cores=16". There is no default machine: the user must give either --host-root or --machine.
func AddFlagsWithSpec(cmd *cobra.Command) Flags {
	return Flags{
		configPath: cmd.Flags().String("config", "", configUsage),
		hostRoot:   cmd.Flags().String("host-root", "", "the `directory` that holds a machine's sys/ and proc/"),
		spec: cmd.Flags().String("machine", "",
			"the `description` of a machine, such as sockets=2,cores=16,threads=2,memory=256Gi; cores are per socket"),
	}
}

// Node holds a machine and the offer that the daemon would publish for it. The JSON form of a Node is the output of
// `dranuma topology -o json`.
type Node struct {
	*machine.Machine
	Config   v1alpha1.NodeConfig `json:"-"`
	Accounts offer.Accounts      `json:"accounts"`
	Offer    *offer.Offer        `json:"offer"`
}

// Load reads the machine and the NodeConfig that the flags name, and computes the offer. It assumes that the machine
// already has the NodeConfig's hugepage pools, and that the kubelet has its default reservations. It prints warnings to
// cmd's standard error. Every error is due to the user's input.
func (f Flags) Load(cmd *cobra.Command) (node Node, err error) {
	if node.Config, err = config.LoadNode(*f.configPath); err != nil {
		return Node{}, err
	}
	if node.Machine, err = f.readMachine(); err != nil {
		return Node{}, err
	}
	cli.Warn(cmd, node.Warnings)
	if node.Machine, err = offer.Provisioned(node.Machine, node.Config); err != nil {
		return Node{}, err
	}
	var kubelet offer.Kubelet
	if f.ReadWithheld != nil {
		if kubelet.Withheld, err = f.ReadWithheld(*f.hostRoot, node.CPUs); err != nil {
			cli.Warn(cmd, []string{err.Error()})
		}
	}
	if node.Offer, node.Accounts, err = offer.Explain(node.Machine, node.Config, kubelet); err != nil {
		return Node{}, err
	}
	cli.Warn(cmd, node.Offer.Warnings)
	return node, nil
}

func (f Flags) readMachine() (*machine.Machine, error) {
	if f.spec != nil && (*f.hostRoot == "") == (*f.spec == "") {
		return nil, errors.New("give either --host-root, such as / for this machine, " +
			"or --machine, such as sockets=2,cores=16,threads=2")
	}
	if f.spec == nil || *f.spec == "" {
		return machine.Read(*f.hostRoot)
	}
	spec, err := synthetic.Parse(*f.spec)
	if err != nil {
		return nil, fmt.Errorf("--machine: %w", err)
	}
	return spec.Machine(), nil
}
