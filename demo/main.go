// Command demo boots a cluster with a two-socket node, installs the driver,
// and shows what the pods in demo/examples get.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/dranuma/dranuma/test/testbed"
)

const exitInterrupted = 130

func main() {
	keep := flag.Bool("keep", false, "leave the cluster up afterwards, until Ctrl-C")
	all := flag.Bool("all", false, "run all examples that fit the node, instead of three")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *all, *keep)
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

func run(ctx context.Context, all, keep bool) (err error) {
	examples, err := chooseExamples(all)
	if err != nil {
		return err
	}
	// The driver compiles while the node boots, which keeps only one core busy.
	building, cancel := context.WithCancel(ctx)
	buildDriver := sync.OnceValues(func() (testbed.Build, error) { return testbed.BuildCheckout(building, "") })
	var background sync.WaitGroup
	background.Go(func() { _, _ = buildDriver() }) // the call below gets the result
	defer background.Wait()
	defer cancel()

	cluster, err := testbed.Start(ctx, testbed.Options{})
	if err != nil {
		return err
	}
	defer func() {
		fmt.Fprintln(os.Stderr, "==> Cleaning up")
		cluster.Close(err != nil && ctx.Err() == nil)
	}()
	driver, err := buildDriver()
	if err != nil {
		return err
	}
	if err := cluster.Install(ctx, driver); err != nil {
		return err
	}
	if err := show(ctx, cluster, examples); err != nil {
		return err
	}
	fmt.Fprint(os.Stderr, describeRest(all))
	if keep {
		return cluster.Hold(ctx)
	}
	return nil
}
