package gate

import (
	"errors"
	"fmt"
	"time"
)

// Options configure network-aware placement.
type Options struct {
	// Timeout is the longest that a gated pod waits for the pods ahead of it, counted from the pod's creation. After that,
	// the pod is ungated out of order.
	Timeout time.Duration
	// Topology is the name of the [diktyo.NetworkTopology] that gives the network costs.
	Topology string
	// TopologyNamespace is the namespace in which to look for the NetworkTopology if it is not in an AppGroup's own
	// namespace.
	TopologyNamespace string
	// Weights says which set of network costs to use. It names an entry of the NetworkTopology's spec.weights.
	Weights string
}

// Validate returns an error for every option that could never work, naming the flag to
// correct.
func (o Options) Validate() error {
	var errs error
	if o.Timeout <= 0 {
		errs = fmt.Errorf("--network-timeout must be positive, such as 1m, and is %s", o.Timeout)
	}
	if o.Topology == "" || o.TopologyNamespace == "" || o.Weights == "" {
		errs = errors.Join(errs, errors.New("--network-topology, --network-topology-namespace and --network-weights "+
			"must not be empty; leave them out for the defaults"))
	}
	return errs
}
