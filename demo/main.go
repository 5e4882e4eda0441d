// Command demo boots a cluster with a two-socket node, installs the driver,
// and shows what the pods in demo/examples get.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dranuma/dranuma/test/testbed"
)

const exitInterrupted = 130

func main() {
	keep := flag.Bool("keep", false, "leave the cluster up afterwards, until Ctrl-C")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *keep)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err != nil && interrupted:
		fmt.Fprintln(os.Stderr, "demo: interrupted; nothing is left running")
		os.Exit(exitInterrupted)
	case err != nil:
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) (err error) {
	cluster, err := testbed.Start(ctx, testbed.Options{})
	if err != nil {
		return err
	}
	defer func() {
		fmt.Fprintln(os.Stderr, "==> Cleaning up")
		cluster.Close(err != nil && ctx.Err() == nil)
	}()

	if err := cluster.InstallDriver(ctx); err != nil {
		return err
	}
	if err := testbed.Step("Starting the controller", func() error { return cluster.StartController(ctx) }); err != nil {
		return err
	}
	if err := showMachine(ctx, cluster); err != nil {
		return err
	}
	if err := showExamples(ctx, cluster); err != nil {
		return err
	}
	if keep {
		return cluster.Hold(ctx)
	}
	return nil
}
