package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	machine = "sockets=2,cores=32,threads=2,coresPerL3=8,memory=512Gi"
	// roomy workloads for each node fill about four fifths of its CPUs, and crowded ones want more than it has.
	roomy, crowded = 10, 20
)

// workload is a Deployment of two pods with two sets of CPUs each, and its Service. Its arguments are a number for the
// names, the CPUs of the first container, and that container's memory in MiB.
const workload = `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-%[1]d
  labels: {app: app-%[1]d}
spec:
  replicas: 2
  selector:
    matchLabels: {app: app-%[1]d}
  template:
    metadata:
      labels: {app: app-%[1]d}
    spec:
      containers:
      - name: main
        image: example.com/app:1.0
        args: [--listen=:8080, --shard=%[1]d]
        ports:
        - {name: http, containerPort: 8080}
        readinessProbe:
          httpGet: {path: /ready, port: http}
        resources:
          limits: {cpu: %[2]d, memory: %[3]dMi}
      - name: proxy
        image: example.com/proxy:1.0
        resources:
          limits: {cpu: 1, memory: 128Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: app-%[1]d
spec:
  selector: {app: app-%[1]d}
  ports:
  - {port: 80, targetPort: http}
`

// runPipeline pipes a file of workloads through convert and simulate, with one node for each perNode of them. It returns
// the time that this took, and the sum of the two programs' highest resident memory in MiB.
func runPipeline(ctx context.Context, plugin string, workloads, perNode int) (time.Duration, float64, error) {
	path := filepath.Join(filepath.Dir(plugin), "workloads.yaml")
	if err := writeWorkloads(path, workloads); err != nil {
		return 0, 0, err
	}
	nodes := (workloads + perNode - 1) / perNode
	convert := exec.CommandContext(ctx, plugin, "convert", "--server-side", "-f", path)
	simulate := exec.CommandContext(ctx, plugin, "simulate", "--machine", machine, "--nodes", fmt.Sprint(nodes), "-f", "-")
	var convertSays, simulateSays bytes.Buffer
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0, 0, err
	}
	convert.Stdout, convert.Stderr, simulate.Stdin, simulate.Stderr = writer, &convertSays, reader, &simulateSays

	start := time.Now()
	if err := errors.Join(simulate.Start(), reader.Close()); err != nil {
		return 0, 0, err
	}
	err = errors.Join(convert.Run(), writer.Close(), simulate.Wait())
	took := time.Since(start)
	answered := err == nil
	if perNode == crowded {
		answered = strings.Contains(simulateSays.String(), "no fit for")
	}
	if !answered || convertSays.String() != fmt.Sprintf("%d converted, 0 left alone\n", workloads) {
		return 0, 0, errors.Join(fmt.Errorf("the programs say: %.500s%.500s", &convertSays, &simulateSays), err)
	}
	return took, peakMebibytes(convert) + peakMebibytes(simulate), nil
}

// writeWorkloads writes a file in which neighbouring workloads never have the same claim.
func writeWorkloads(path string, workloads int) error {
	file, err := os.Create(path)
	for i := 0; i < workloads && err == nil; i++ {
		_, err = fmt.Fprintf(file, workload, i, 1+i%7, 1024+i%4096)
	}
	return errors.Join(err, file.Close())
}

func peakMebibytes(cmd *exec.Cmd) float64 {
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
}
