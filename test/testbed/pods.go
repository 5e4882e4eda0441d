package testbed

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
)

// AwaitPod returns a pod once it is ready.
func (c *Cluster) AwaitPod(ctx context.Context, namespace, name string) (pod *corev1.Pod, err error) {
	err = Eventually(ctx, func(ctx context.Context) (err error) {
		if pod, err = c.Client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		return checkReady(pod)
	})
	return pod, err
}

// AwaitExample returns the pod of one of demo/examples once it is ready. The pod's name
// must start with the example's, as that of a Deployment's pod does.
func (c *Cluster) AwaitExample(ctx context.Context, namespace, name string) (pod *corev1.Pod, err error) {
	err = Eventually(ctx, func(ctx context.Context) error {
		pods, err := c.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		i := slices.IndexFunc(pods.Items, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, name) })
		if i < 0 {
			return fmt.Errorf("namespace %s has no pod of the example %s", namespace, name)
		}
		pod = &pods.Items[i]
		return checkReady(pod)
	})
	return pod, err
}

// Exec runs a command in a container and returns its standard output, even if it fails. An error
// holds its standard error. A pod's only container need not be named.
func (c *Cluster) Exec(ctx context.Context, pod *corev1.Pod, container string, command ...string) (string, error) {
	request := c.Client.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("exec").
		VersionedParams(&corev1.PodExecOptions{Container: container, Command: command, Stdout: true, Stderr: true}, scheme.ParameterCodec)
	executor, err := remotecommand.NewSPDYExecutor(c.Config, http.MethodPost, request.URL())
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	if err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdout: &stdout, Stderr: &stderr}); err != nil {
		return stdout.String(), fmt.Errorf("run %q in pod %s/%s: %w: %s", command, pod.Namespace, pod.Name, err, stderr.String())
	}
	return stdout.String(), nil
}

// Logs returns what a container's latest run has printed.
func (c *Cluster) Logs(ctx context.Context, pod *corev1.Pod, container string) (string, error) {
	logs, err := c.Client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container}).DoRaw(ctx)
	if err != nil {
		return "", fmt.Errorf("read the logs of pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return string(logs), nil
}

// checkReady returns nil for a ready pod, and otherwise what holds it up.
func checkReady(pod *corev1.Pod) error {
	var reasons []string
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			reasons = append(reasons, condition.Message)
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			reasons = append(reasons, fmt.Sprintf("%s: %s %s", status.Name, waiting.Reason, waiting.Message))
		}
		if ended := status.LastTerminationState.Terminated; ended != nil {
			reasons = append(reasons, fmt.Sprintf("%s exited with %d: %s", status.Name, ended.ExitCode, ended.Message))
		}
	}
	return fmt.Errorf("pod %s/%s is %s and not ready: %s", pod.Namespace, pod.Name, pod.Status.Phase, strings.Join(reasons, "; "))
}
