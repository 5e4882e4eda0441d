package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/dranuma/dranuma/test/testbed/boutique"
	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// rig is a control plane with the chart, its controller as a process, and the
// boutique's group and topology.
type rig struct {
	dir        string
	plane      *controlplane.ControlPlane
	controller *process.Process
}

// start may leave work for close even if it fails.
func (r *rig) start(ctx context.Context) (err error) {
	if r.dir, err = os.MkdirTemp("", "dranuma"); err != nil {
		return err
	}
	if err := programs.Build(ctx, "./cmd/dranuma", r.path("dranuma")); err != nil {
		return err
	}
	// With Services on loopback, the API server reaches the webhook as the chart has it.
	r.plane, err = controlplane.Start(ctx, controlplane.Options{Dir: r.dir, APIServerArgs: []string{"--service-cluster-ip-range=127.96.0.0/24"}})
	if err != nil {
		return err
	}
	ports, err := process.FreePorts(2)
	if err != nil {
		return err
	}
	_, err = r.plane.Helm(ctx, "install", fakenode.Release, fakenode.Chart, "--namespace", fakenode.Release, "--create-namespace",
		fmt.Sprintf("--set=networkAware.enabled=true,controller.enabled=true,controller.webhookPort=%d", ports[0]))
	if err != nil {
		return err
	}
	if err := r.createObjects(ctx); err != nil {
		return err
	}
	if err := r.startController(ctx, ports[0], ports[1]); err != nil {
		return err
	}
	// The daemon's pods, and the controller's own, must take no room on the nodes.
	apps := r.plane.Client.AppsV1()
	return errors.Join(
		apps.Deployments(fakenode.Release).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
		apps.DaemonSets(fakenode.Release).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}),
		r.awaitNoPods(ctx),
	)
}

func (r *rig) awaitNoPods(ctx context.Context) error {
	return poll(ctx, func(ctx context.Context) (bool, error) {
		pods, err := r.plane.Client.CoreV1().Pods(fakenode.Release).List(ctx, metav1.ListOptions{})
		return err == nil && len(pods.Items) == 0, err
	})
}

func (r *rig) createObjects(ctx context.Context) error {
	if _, err := r.plane.Kubectl(ctx, "wait", "--for=condition=Established", "--all", "customresourcedefinitions"); err != nil {
		return err
	}
	for _, object := range []metav1.Object{boutique.AppGroup(namespace), boutique.NetworkTopology(namespace)} {
		data, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		file := r.path(object.GetName() + ".yaml")
		if err := os.WriteFile(file, data, 0o600); err != nil {
			return err
		}
		if err := r.plane.Apply(ctx, namespace, file); err != nil {
			return err
		}
	}
	return nil
}

// startController runs the controller with its Deployment's flags and rights,
// and returns once new pods are gated.
func (r *rig) startController(ctx context.Context, webhookPort, httpPort int) error {
	const name = fakenode.Release + "-controller"
	deployment, err := r.plane.Client.AppsV1().Deployments(fakenode.Release).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	service, err := r.plane.Client.CoreV1().Services(fakenode.Release).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := deployment.Spec.Template.Spec
	kubeconfig, err := r.plane.KubeconfigFor(r.plane.Config.Host, "system:serviceaccount:"+fakenode.Release+":"+pod.ServiceAccountName)
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.path("controller.kubeconfig"), kubeconfig, 0o600); err != nil {
		return err
	}
	cmd := exec.Command(r.path("dranuma"), append(pod.Containers[0].Args,
		fmt.Sprintf("--webhook-address=%s:%d", service.Spec.ClusterIP, webhookPort), fmt.Sprintf("--http-address=127.0.0.1:%d", httpPort))...)
	cmd.Env = []string{"KUBECONFIG=" + r.path("controller.kubeconfig")}
	if r.controller, err = process.Start(cmd, r.path("controller.log")); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return r.controller.Await(ctx, func(ctx context.Context) error {
		trial, err := r.plane.Client.CoreV1().Pods(namespace).Create(ctx, boutique.Services[0].Pod(namespace, "trial"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err == nil && len(trial.Spec.SchedulingGates) == 0 {
			return errors.New("a pod of the group got no gate")
		}
		return err
	})
}

func (r *rig) close() {
	if r.controller != nil {
		r.controller.Kill()
	}
	if r.plane != nil {
		r.plane.Stop()
	}
	if err := os.RemoveAll(r.dir); err != nil {
		fmt.Fprintln(os.Stderr, "clean up:", err)
	}
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }
