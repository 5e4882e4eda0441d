// Command testbed keeps a cluster up, so that a change can be tried without
// booting a node each time.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/test/testbed"
)

func main() {
	root := &cobra.Command{
		Use:               "testbed",
		Long:              "All commands but \"up\" act on the cluster that $" + testbed.DirEnv + " names.",
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(
		upCommand(),
		clusterCommand("install [-- HELM_FLAG...]", "Build the driver and install or replace it", install),
		clusterCommand("run SCRIPT", "Run a shell script as root on the node", run),
		clusterCommand("reboot", "Reboot the node, keeping its disk", reboot),
	)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func upCommand() *cobra.Command {
	var options testbed.Options
	var stack string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run a cluster, without the driver, until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if stack != "" {
				named, err := testbed.StackNamed(stack)
				if err != nil {
					return err
				}
				options.Guest = named.GuestOptions()
			}
			cluster, err := testbed.Start(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer cluster.Close(false)
			return cluster.Hold(cmd.Context())
		},
	}
	cmd.Flags().StringVar((*string)(&options.Guest.CgroupDriver), "cgroup-driver", "systemd", "systemd or cgroupfs")
	cmd.Flags().StringVar(&options.Guest.KubeletConfig, "kubelet-config", "", "KubeletConfiguration fields, as YAML")
	cmd.Flags().StringArrayVar(&options.Guest.KernelArgs, "kernel-arg", nil, "addition to the kernel's command line")
	cmd.Flags().StringVar(&stack, "stack", "", `a stack of "make e2e-stacks", or "gigantic", in place of the other options`)
	for _, other := range []string{"cgroup-driver", "kubelet-config", "kernel-arg"} {
		cmd.MarkFlagsMutuallyExclusive("stack", other)
	}
	return cmd
}

func clusterCommand(use, short string, act func(context.Context, *testbed.Cluster, []string) error) *cobra.Command {
	return &cobra.Command{
		Use:   use,
		Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, err := testbed.Connect(cmd.Context(), os.Getenv(testbed.DirEnv))
			if err != nil {
				return err
			}
			return act(cmd.Context(), cluster, args)
		},
	}
}

func install(ctx context.Context, cluster *testbed.Cluster, helmArgs []string) error {
	return cluster.InstallDriver(ctx, helmArgs...)
}

func run(ctx context.Context, cluster *testbed.Cluster, words []string) error {
	output, err := cluster.Guest.Run(ctx, strings.Join(words, " "))
	fmt.Print(output)
	return err
}

func reboot(ctx context.Context, cluster *testbed.Cluster, _ []string) error {
	return cluster.Reboot(ctx)
}
