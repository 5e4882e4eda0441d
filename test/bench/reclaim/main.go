// Command reclaim measures how much CPU time a pod on reclaimed time gets on the
// testbed's node: when nothing else wants the CPUs, and when other pods want them all.
// With DRANUMA_TESTBED set it uses that cluster and its driver, and puts both back.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dranuma/dranuma/test/bench/figure"
	"github.com/dranuma/dranuma/test/testbed"
)

// The node's own daemons stay on the reserved CPUs, and the measured pods off them.
// Under emulation those daemons use more than a CPU, so no CPU that they share is idle.
const (
	reserved   = "0-1"
	nodeConfig = `{"reclaimed": true, "reserved": {"cpus": "` + reserved + `"}, "strictReservation": true,
		"nodeAgents": [{"namespace": "` + testbed.DriverNamespace + `"}]}`
)

// confineHostDaemons keeps the kubelet and the runtime on cpus, or frees them if that is empty.
func (n node) confineHostDaemons(ctx context.Context, cpus string) error {
	_, err := n.Guest.Run(ctx, "systemctl set-property --runtime system.slice AllowedCPUs="+cpus)
	return err
}

func main() {
	out := flag.String("out", "bench.json", "the `file` into which the figures are merged")
	repeats := flag.Int("repeats", 3, "turns of each kind")
	flag.Parse()
	if err := run(*out, *repeats); err != nil {
		fmt.Fprintln(os.Stderr, "reclaim:", err)
		os.Exit(1)
	}
}

func run(out string, repeats int) (err error) {
	if repeats < 1 {
		return fmt.Errorf("-repeats is %d; give 1 or more", repeats)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var n node
	kept := os.Getenv(testbed.DirEnv)
	if kept != "" {
		n.Cluster, err = testbed.Connect(ctx, kept)
	} else {
		n.Cluster, err = testbed.Start(ctx, testbed.Options{})
	}
	if err != nil {
		return err
	}
	defer func() { n.Close(err != nil && ctx.Err() == nil) }()
	if kept == "" {
		if err := n.InstallDriver(ctx); err != nil {
			return err
		}
	}
	if n.namespace, err = n.CreateNamespace(ctx, "bench"); err != nil {
		return err
	}
	undo, err := n.ChangeValues(ctx, "--set-json=nodeConfig="+nodeConfig)
	if err != nil {
		return err
	}
	if kept != "" {
		defer func() {
			ctx := context.WithoutCancel(ctx)
			err = errors.Join(err, n.confineHostDaemons(ctx, ""), n.DeleteNamespace(ctx, n.namespace), undo(ctx))
		}()
	}
	if err := n.confineHostDaemons(ctx, reserved); err != nil {
		return err
	}

	figures, err := n.measure(ctx, repeats)
	if err != nil {
		return err
	}
	return figure.Report(os.Stdout, out, figures...)
}
