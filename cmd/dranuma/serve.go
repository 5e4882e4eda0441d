package main

import (
	"context"
	"os/signal"
	"syscall"

	"k8s.io/client-go/rest"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"

	"github.com/dranuma/dranuma/pkg/cli"
)

// serve sets up logging, finds the API server, and calls run with a context that
// ends on SIGINT or SIGTERM.
func serve(ctx context.Context, logging *logsapi.LoggingConfiguration, kube kubeFlags, run func(context.Context, *rest.Config) error) error {
	if err := startLogging(logging); err != nil {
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
