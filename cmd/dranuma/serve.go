package main

import (
	"context"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // offers --logging-format=json

	"github.com/dranuma/dranuma/pkg/cli"
)

// serve does the setup that the long-running commands share: it configures logging and finds the API server. It then
// calls the given function with a context that ends on SIGINT or SIGTERM.
func serve(ctx context.Context, logging *logsapi.LoggingConfiguration, kube kubeFlags,
	run func(context.Context, *rest.Config) error) error {
	gates := featuregate.NewFeatureGate()
	if err := logsapi.AddFeatureGates(gates); err != nil {
		return cli.BadInput(err)
	}
	logs.InitLogs()
	if err := logsapi.ValidateAndApply(logging, gates); err != nil {
		return cli.BadInput(err)
	}
	defer logs.FlushLogs()
	config, err := kube.config()
	if err != nil {
		return cli.BadInput(err)
	}
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	return run(ctx, config)
}
