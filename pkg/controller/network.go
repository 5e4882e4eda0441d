package controller

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/pkg/network/gate"
)

func (c controller) addNetwork(context.Context) error {
	if !c.NetworkAware {
		return nil
	}
	releaser, err := gate.NewReleaser(c.REST, c.Network, metrics.Registry)
	if err != nil {
		return fmt.Errorf("set up network-aware placement: %w", err)
	}
	c.serve("/gate", admission.HandlerFunc(gate.Admit))
	return c.mgr.Add(releaser)
}
