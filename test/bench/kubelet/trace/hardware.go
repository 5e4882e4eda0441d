package main

import (
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
)

// Every node, on both sides, has two NUMA nodes. Each has 16 cores of two threads and 128Gi, of which one core and 2Gi
// are reserved for the system.
const (
	nodeCount   = 20
	numaNodes   = 2
	reservedGiB = 2
)

var (
	hardware     = synthetic.Spec{Sockets: numaNodes, Cores: 16, Threads: 2, Memory: 256 << 30}
	reservedCPUs = mask.Of(0, 32, 16, 48)
	// numaNodeSize is what pods can have of one NUMA node.
	numaNodeSize = amounts{cpus: 30, gib: 128 - reservedGiB}
	clusterCPUs  = nodeCount * numaNodes * numaNodeSize.cpus
)

func cpuQuantity(cpus int) resource.Quantity {
	return *resource.NewQuantity(int64(cpus), resource.DecimalSI)
}

func gibQuantity(gib int) resource.Quantity {
	return *resource.NewQuantity(int64(gib)<<30, resource.BinarySI)
}
