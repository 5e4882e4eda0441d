package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// show runs the examples. The first needs no controller, and comes before all else, so that a
// pinned pod is on the screen soon.
func show(ctx context.Context, cluster *testbed.Cluster, examples []string) error {
	if err := showExamples(ctx, cluster, examples[:1]); err != nil {
		return err
	}
	if err := showMachine(ctx, cluster); err != nil {
		return err
	}
	if err := testbed.Step("Starting the controller", func() error { return cluster.StartController(ctx) }); err != nil {
		return err
	}
	return showExamples(ctx, cluster, examples[1:])
}

func showMachine(ctx context.Context, cluster *testbed.Cluster) error {
	driver, err := cluster.DriverPod(ctx)
	if err != nil {
		return err
	}
	picture, err := cluster.Exec(ctx, driver, "", "/usr/bin/dranuma", "topology", "--host-root", "/host")
	if err != nil {
		return err
	}
	fmt.Printf("\nThe node, as \"dranuma topology\" draws it:\n\n%s\n", indent(picture))
	return nil
}

// showExamples runs one example at a time, because together they do not fit.
func showExamples(ctx context.Context, cluster *testbed.Cluster, examples []string) error {
	nodes, err := cluster.NUMANodes(ctx)
	if err != nil {
		return err
	}
	for _, example := range examples {
		dir := filepath.Join(examplesDir, example)
		if err := testbed.Step("Running "+dir, func() error { return showExample(ctx, cluster, nodes, dir) }); err != nil {
			return fmt.Errorf("run %s: %w", dir, err)
		}
	}
	return nil
}

func showExample(ctx context.Context, cluster *testbed.Cluster, nodes []testbed.NUMANode, dir string) error {
	readme, err := os.ReadFile(filepath.Join(programs.Root(), dir, "README.md"))
	if err != nil {
		return err
	}
	title, _, _ := strings.Cut(strings.TrimPrefix(string(readme), "# "), "\n")
	fmt.Printf("\n%s\n\n", title)

	values := filepath.Join(programs.Root(), dir, valuesFile)
	if _, err := os.Stat(values); errors.Is(err, fs.ErrNotExist) {
		return showPods(ctx, cluster, nodes, dir)
	}
	undo, err := cluster.ChangeValues(ctx, "--values", values)
	if err != nil {
		return err
	}
	if err := cluster.AwaitController(ctx); err != nil {
		return err
	}
	if err := showPods(ctx, cluster, nodes, dir); err != nil {
		return err
	}
	if err := undo(ctx); err != nil {
		return err
	}
	return cluster.AwaitController(ctx)
}

func showPods(ctx context.Context, cluster *testbed.Cluster, nodes []testbed.NUMANode, dir string) error {
	name := filepath.Base(dir)
	namespace, err := cluster.CreateNamespace(ctx, name)
	if err != nil {
		return err
	}
	if err := cluster.Apply(ctx, namespace, dir); err != nil {
		return err
	}
	// A Deployment's pod takes a moment to appear.
	if _, err := cluster.AwaitExample(ctx, namespace, name); err != nil {
		return err
	}
	pods, err := cluster.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for i := range pods.Items {
		pod, err := cluster.AwaitPod(ctx, namespace, pods.Items[i].Name)
		if err != nil {
			return err
		}
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if err := showContainer(ctx, cluster, nodes, pod, container.Name); err != nil {
				return err
			}
		}
	}
	return cluster.DeleteNamespace(ctx, namespace)
}

// showContainer prints a container's log, and draws its CPUs if the log lists them.
func showContainer(ctx context.Context, cluster *testbed.Cluster, nodes []testbed.NUMANode, pod *corev1.Pod, container string) error {
	var logs string
	err := testbed.Eventually(ctx, func(ctx context.Context) (err error) {
		if logs, err = cluster.Logs(ctx, pod, container); err == nil && logs == "" {
			return fmt.Errorf("container %s of pod %s has printed nothing", container, pod.Name)
		}
		return err
	})
	if err != nil {
		return err
	}
	fmt.Printf("  Container %q of pod %q prints:\n%s\n", container, pod.Name, indent(logs))
	if cpus, err := testbed.PrintedCPUs(logs); err == nil {
		fmt.Println(indent(draw(nodes, cpus)))
	}
	return nil
}

// draw shows each NUMA node's cores, with a dot for every CPU outside cpus.
func draw(nodes []testbed.NUMANode, cpus mask.Set) string {
	var picture strings.Builder
	for _, node := range nodes {
		fmt.Fprintf(&picture, "NUMA node %d ", node.ID)
		for _, core := range node.Cores {
			var threads []string
			for cpu := range core.All() {
				label := " ."
				if cpus.Has(cpu) {
					label = fmt.Sprintf("%2d", cpu)
				}
				threads = append(threads, label)
			}
			fmt.Fprintf(&picture, " [%s]", strings.Join(threads, " "))
		}
		picture.WriteString("\n")
	}
	return picture.String()
}

func indent(text string) string {
	var indented strings.Builder
	for line := range strings.Lines(text) {
		indented.WriteString("    " + line)
	}
	return indented.String()
}
