package testbed

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

// Hold prints how to reach the cluster, and blocks until ctx ends.
func (c *Cluster) Hold(ctx context.Context) error {
	kubectl, err := programs.Path(ctx, "kubectl")
	if err != nil {
		return err
	}
	fmt.Printf(`
The cluster is up until you press Ctrl-C. In another terminal:

  export KUBECONFIG=%s
  export %s=%s
  export PATH=%s:$PATH
  kubectl get resourceslices
`, c.Kubeconfig, DirEnv, c.Dir, filepath.Dir(kubectl))
	<-ctx.Done()
	return nil
}
