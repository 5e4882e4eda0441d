// Package fakenode runs the real daemon and hook on a node that has no kernel.
//
// The driver's binaries, the chart's ServiceAccount and policy, the gRPC and NRI
// protocols, and CDI injection are real. The Node object is made up, and sysfs and the
// cgroup tree are plain files. The kubelet and the container runtime are stand-ins, which
// make the same calls as the real ones in the same order, but run no workload. Everything
// lives under one directory, and nothing needs root. The runtime behaves like containerd
// with runc, or like CRI-O with crun; see [RuntimeKind].
//
// Nothing happens by itself: the caller decides when a pod is admitted and when
// each container starts or exits, so that a test can put a fault between any
// two steps.
//
//	err := fakenode.Build(ctx, bin)
//	cluster, err := fakenode.Install(ctx, controlPlane, bin, dir)
//	node, err := cluster.NewNode(ctx, fakenode.Options{})
//	err = node.StartDaemon(ctx)
//	pod, err := node.Kubelet.Admit(ctx, scheduledPod)
//	container, err := pod.Start(ctx, "app")
//	cpus, err := container.CPUs()
//
// A Node may be used from many goroutines, but each Pod, and the Daemon, from
// only one at a time.
package fakenode
