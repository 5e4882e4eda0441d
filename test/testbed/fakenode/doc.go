// Package fakenode runs the real daemon and hook on a node that has no kernel.
//
// Real are the driver's binaries, the chart's ServiceAccount and policy, the
// gRPC and NRI protocols, and CDI injection. Made up are the Node object, sysfs
// and the cgroup tree, which are plain files, and the kubelet and the container
// runtime, which make their originals' calls in their originals' order but run
// no workload. Everything lives under one directory, and nothing needs root.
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
//	cpus, err := container.Cgroup.EffectiveCPUs()
//
// A Node may be used from many goroutines, but each Pod, and the Daemon, from
// only one at a time.
package fakenode
