package inspect

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

var (
	holderDesc = prometheus.NewDesc("dranuma_cpu_holder_info",
		"1 for each exclusive CPU that a container holds, with the claim and the container.",
		[]string{"cpu", "claim", "pod_namespace", "pod_name", "container_name"}, nil)
	remoteDesc = prometheus.NewDesc("dranuma_holder_remote_memory_bytes",
		"Memory of a container with exclusive CPUs that is on other NUMA nodes than those CPUs.",
		[]string{"pod_namespace", "pod_name", "container_name"}, nil)
)

// collectCPUs names the holder and the claim of each of the given CPUs.
func (h *holder) collectCPUs(out chan<- prometheus.Metric, cpus mask.Set) {
	for i := range h.Grants {
		for cpu := range h.Grants[i].CPUs.Intersect(cpus).All() {
			labels := append([]string{strconv.Itoa(cpu), h.Grants[i].Claim.Name}, h.labels()...)
			out <- prometheus.MustNewConstMetric(holderDesc, prometheus.GaugeValue, 1, labels...)
		}
	}
}

func (c *Collector) collectRemote(out chan<- prometheus.Metric, h *holder) {
	if bytes, err := h.remoteMemory(c.Host.Cgroups, c.State.Placer().Machine); err == nil {
		out <- prometheus.MustNewConstMetric(remoteDesc, prometheus.GaugeValue, float64(total(bytes)), h.labels()...)
	}
}
