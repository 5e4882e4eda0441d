package inspect

import (
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/irq"
	"github.com/dranuma/dranuma/pkg/node/qos/sample"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/pinning"
)

var (
	interruptsDesc = prometheus.NewDesc("dranuma_cpu_device_interrupts_total",
		"Device interrupts on an exclusive CPU, while a container holds it.", []string{"cpu"}, nil)
	waitedDesc = prometheus.NewDesc("dranuma_holder_cpu_wait_seconds_total",
		"Time in which a thread of a container with exclusive CPUs waited for a CPU.",
		[]string{"pod_namespace", "pod_name", "container_name"}, nil)
	throttledDesc = prometheus.NewDesc("dranuma_holder_throttled_seconds_total",
		"Time for which a CFS quota stopped a container with exclusive CPUs.",
		[]string{"pod_namespace", "pod_name", "container_name"}, nil)
)

// Collector is a Prometheus collector of who runs on each exclusive CPU, and of what disturbs those containers. It has
// at most five series for each such CPU. It reads the kernel at every scrape, and leaves out what it cannot read.
type Collector struct {
	HostRoot string
	Host     pinning.Host
	State    *state.Store

	mu sync.Mutex
	// last is the reading of the last scrape, and interrupts has the sum of what each CPU has had between scrapes. The
	// kernel's own counts would not do, because their sum falls when an interrupt is freed.
	last       irq.Counts
	interrupts map[int]uint64
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{holderDesc, remoteDesc, interruptsDesc, waitedDesc, throttledDesc} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	holders, _ := runningHolders(c.Host) // The reconciler reports pods that cannot be read.
	var covered mask.Set
	named := map[string]bool{}
	// Of a pod's containers that share CPUs, the last to start stands for all. That bounds the number of series.
	for _, h := range slices.Backward(holders) {
		cpus := h.exclusive().Minus(covered)
		covered = covered.Union(cpus)
		h.collectCPUs(out, cpus)
		// A pod that was deleted by force may still run beside its successor, and equal labels would fail the scrape.
		if !cpus.IsZero() && !named[h.String()] {
			named[h.String()] = true
			c.collectContention(out, &h)
			c.collectRemote(out, &h)
		}
	}
	c.collectInterrupts(out, covered)
}

func (c *Collector) collectContention(out chan<- prometheus.Metric, h *holder) {
	contention, err := sample.ReadContention(c.Host.Cgroups, h.Path)
	if err == nil {
		out <- counter(throttledDesc, contention.Throttled.Seconds(), h.labels()...)
	}
	if contention.HasPressure {
		out <- counter(waitedDesc, contention.Waited.Seconds(), h.labels()...)
	}
}

func (c *Collector) collectInterrupts(out chan<- prometheus.Metric, cpus mask.Set) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cpus.IsZero() {
		c.last, c.interrupts = nil, nil
		return
	}
	now, err := irq.Count(c.HostRoot, cpus)
	if err != nil {
		return
	}
	sums := map[int]uint64{}
	for cpu := range cpus.All() {
		sums[cpu] = c.interrupts[cpu]
	}
	for line, n := range now.Since(c.last) {
		if _, wasHeld := c.interrupts[line.CPU]; wasHeld {
			sums[line.CPU] += n
		}
	}
	c.last, c.interrupts = now, sums
	for cpu, sum := range sums {
		out <- counter(interruptsDesc, float64(sum), strconv.Itoa(cpu))
	}
}

func (h *holder) labels() []string { return []string{h.namespace, h.pod, h.Container} }

func counter(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, labels...)
}
