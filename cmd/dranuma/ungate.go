//go:build !nocontroller

package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/controller/gate"
)

func newUngateCommand() *cobra.Command {
	var kube kubeFlags
	var settle time.Duration
	cmd := &cobra.Command{
		Use:   "ungate",
		Short: ungateShort,
		Long: "Lifts the scheduling gate " + v1alpha1.SchedulingGate + " from every pod, without steering it. " +
			"It looks twice, because the API server may still be admitting pods " +
			"that a webhook gated just before it was removed.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if settle < 0 {
				return cli.BadInput(fmt.Errorf("--settle must not be negative, and is %s", settle))
			}
			client, err := kube.client()
			if err != nil {
				return cli.BadInput(err)
			}
			ungate := func() error {
				pods, err := gate.Ungate(cmd.Context(), client, "")
				for _, pod := range pods {
					_, errPrint := fmt.Fprintf(cmd.OutOrStdout(), "released pod %s/%s\n", pod.Namespace, pod.Name)
					err = errors.Join(err, errPrint)
				}
				return err
			}
			if err := ungate(); err != nil {
				cli.Warn(cmd, []string{err.Error()}) // only a warning, because ungate runs again below
			}
			time.Sleep(settle)
			return ungate()
		},
	}
	cmd.Flags().DurationVar(&settle, "settle", 15*time.Second, "time between the two looks")
	kube.add(cmd.Flags())
	return cmd
}
