package gate

import (
	"errors"
	"fmt"
	"time"
)

// Options configure network-aware placement.
type Options struct {
	// Timeout is the longest that a pod is held, from its creation.
	Timeout time.Duration
	// Topology names the NetworkTopology of a group. It is looked for in the group's
	// namespace, and then in TopologyNamespace.
	Topology, TopologyNamespace string
	// Weights names the table to use in that topology.
	Weights string
}

// Validate reports options that could never work.
func (o Options) Validate() error {
	var errs error
	if o.Timeout <= 0 {
		errs = fmt.Errorf("--network-timeout must be positive, such as 1m, and is %s", o.Timeout)
	}
	if o.Topology == "" || o.TopologyNamespace == "" || o.Weights == "" {
		errs = errors.Join(errs, errors.New("--network-topology, --network-topology-namespace and --network-weights must not be empty; leave them out for the defaults"))
	}
	return errs
}
