package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/pkg/cli"
	"github.com/dranuma/dranuma/pkg/node/doctor"
)

func newDoctorCommand() *cobra.Command {
	var opts doctor.Options
	var kube kubeFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check a node, and compare the driver's records with its cgroups",
		Long: "Runs the preflight, and compares the driver's records with the live cgroups. " +
			"It repairs nothing, and exits with 1 if it finds a problem.",
		Example: `  kubectl -n dranuma exec POD -- dranuma doctor
  kubectl -n dranuma exec POD -- dranuma doctor --bundle - >bundle.tar.gz`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.NodeName, "node-name", "", "name of this Node; without it, the cluster is not checked")
	bundle := flags.String("bundle", "", "also write a support bundle to this `file`, or with - to standard output")
	addPathFlags(flags, &opts.Paths)
	kube.add(flags)
	output := cli.AddOutput(cmd, cli.Text, cli.JSON)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Outside a pod, there is no API server to find unless the user gives --kubeconfig. So without that flag, a failure
		// here is not an error: opts.Client stays nil, and doctor skips the checks that need the cluster.
		config, err := kube.config()
		if err != nil && kube.kubeconfig != "" {
			return cli.BadInput(err)
		}
		if err == nil && opts.NodeName != "" {
			if opts.Client, err = kubernetes.NewForConfig(config); err != nil {
				return cli.BadInput(err)
			}
		}
		report := doctor.Examine(cmd.Context(), opts)
		out := cmd.OutOrStdout()
		if *bundle == "-" {
			// The support bundle goes to standard output, so print the report to standard error.
			out = cmd.ErrOrStderr()
		}
		if output.Format == cli.Text {
			_, err = fmt.Fprint(out, report)
		} else {
			err = output.Encode(out, report)
		}
		if err = errors.Join(err, writeBundle(cmd, *bundle, opts, report)); err == nil && len(report.Findings) > 0 {
			err = errors.New("the node has problems")
		}
		return err
	}
	return cmd
}

// writeBundle writes a support bundle, which is an archive of the node's state for a bug report. It creates a new file
// at the given path. If the path is "-", it writes to standard output, and if the path is empty, it does nothing.
func writeBundle(cmd *cobra.Command, path string, opts doctor.Options, report doctor.Report) error {
	switch path {
	case "":
		return nil
	case "-":
		return doctor.WriteBundle(cmd.OutOrStdout(), opts.Paths, report)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		err = fmt.Errorf("--bundle: %w; name a new file in a writable directory, or - for standard output", err)
		return cli.BadInput(err)
	}
	return errors.Join(doctor.WriteBundle(file, opts.Paths, report), file.Close())
}
