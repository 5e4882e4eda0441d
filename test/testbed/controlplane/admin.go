package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// The client's rate limits are so high that no test waits for them.
const (
	clientQPS   = 1000
	clientBurst = 2000
)

// Admin is an administrator's access to a control plane.
type Admin struct {
	// Kubeconfig is the absolute path of the kubeconfig file.
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
}

// Connect returns access to a control plane that any process has started.
func Connect(kubeconfig string) (*Admin, error) {
	kubeconfig, err := filepath.Abs(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("load the kubeconfig: %w", err)
	}
	config.QPS, config.Burst = clientQPS, clientBurst
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create a client from %s: %w", kubeconfig, err)
	}
	return &Admin{Kubeconfig: kubeconfig, Config: config, Client: client}, nil
}

// Kubectl runs kubectl in the checkout's root and returns its standard output.
// An error holds its standard error.
func (a *Admin) Kubectl(ctx context.Context, args ...string) (string, error) {
	return a.run(ctx, "kubectl", args)
}

// Helm runs helm, as Kubectl runs kubectl.
func (a *Admin) Helm(ctx context.Context, args ...string) (string, error) {
	return a.run(ctx, "helm", args)
}

// Apply applies a manifest file, or a directory of them, in a namespace. A
// relative path starts at the checkout's root.
func (a *Admin) Apply(ctx context.Context, namespace, manifestPath string) error {
	_, err := a.Kubectl(ctx, "apply", "--namespace", namespace, "--filename", manifestPath)
	return err
}

func (a *Admin) run(ctx context.Context, name string, args []string) (string, error) {
	path, err := programs.Path(ctx, name)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = programs.Root()
	// Keep both programs away from the user's own clusters, settings and caches.
	home := filepath.Join(filepath.Dir(a.Kubeconfig), "home")
	cmd.Env = []string{"KUBECONFIG=" + a.Kubeconfig, "HOME=" + home, "PATH=" + os.Getenv("PATH")}
	return process.Output(cmd)
}
