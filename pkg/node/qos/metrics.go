package qos

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	poolSize = prometheus.NewDesc("dranuma_pool_cpus",
		"CPUs that a pool has, borrowed ones included.", []string{"device"}, nil)
	poolUse = prometheus.NewDesc("dranuma_pool_used_cpus",
		"CPUs that a pool used in the last period.", []string{"device"}, nil)
	poolPressure = prometheus.NewDesc("dranuma_pool_pressure_ratio",
		"Part of the last period for which a pool's worst-off container waited for a CPU.", []string{"device"}, nil)
	headroom = prometheus.NewDesc("dranuma_reclaimed_headroom_cpus",
		"Idle time that is offered as reclaimed.", []string{"numa_node"}, nil)
	reclaimedUse = prometheus.NewDesc("dranuma_reclaimed_used_cpus",
		"CPUs that reclaimed containers used in the last period.", []string{"numa_node"}, nil)
	ration = prometheus.NewDesc("dranuma_reclaimed_ration_ratio",
		"Part of its claim that a reclaimed container may use. Absent unless squeezed.", []string{"numa_node"}, nil)
)

// collector reports the QoS metrics. It computes them from the current state at every scrape, so the series of a pool
// disappear when the pool does.
type collector struct{ loop *Loop }

// Describe implements [prometheus.Collector].
func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{poolSize, poolUse, poolPressure, headroom, reclaimedUse, ration} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c collector) Collect(out chan<- prometheus.Metric) {
	emit := func(desc *prometheus.Desc, value float64, label string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, label)
	}
	sample, in := c.loop.sample.Load(), c.loop.opts.State.Inputs()
	for device, pool := range in.NodeState().Pools {
		emit(poolSize, float64(pool.CPUs.Len()), device)
	}
	for device, pool := range sample.Pools {
		emit(poolUse, pool.Use, device)
		emit(poolPressure, pool.Pressure, device)
	}
	for id := range in.Placer.Machine.NUMANodeIDs().All() {
		label := strconv.Itoa(id)
		cpus, sampled := sample.CPUs[id]
		if in.Placer.Offer.Reclaimed {
			emit(headroom, float64(in.Adjustment.Headroom[id])/1000, label)
		}
		if sampled && (in.Placer.Offer.Reclaimed || cpus.Claimed > 0) {
			emit(reclaimedUse, cpus.Reclaimed, label)
		}
		if thousandths, squeezed := in.Adjustment.Rations[id]; squeezed {
			emit(ration, float64(thousandths)/1000, label)
		}
	}
}
