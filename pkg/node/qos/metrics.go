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

// collector reports the loop's latest state, so no series outlives its pool.
type collector struct {
	loop      *Loop
	evictions *prometheus.CounterVec
}

func newCollector(loop *Loop) *collector {
	return &collector{loop: loop, evictions: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "dranuma_evictions_total", Help: "Attempts to evict a reclaimed pod, by result.",
	}, []string{"result"})}
}

// Describe implements [prometheus.Collector].
func (c *collector) Describe(out chan<- *prometheus.Desc) {
	c.evictions.Describe(out)
	for _, desc := range []*prometheus.Desc{poolSize, poolUse, poolPressure, headroom, reclaimedUse, ration} {
		out <- desc
	}
}

// Collect implements [prometheus.Collector].
func (c *collector) Collect(out chan<- prometheus.Metric) {
	c.evictions.Collect(out)
	emit := func(desc *prometheus.Desc, value float64, label string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, label)
	}
	state, stock := c.loop.state.Load(), c.loop.opts.Stock()
	pools := stock.Node(c.loop.opts.Ledger.Held(), state.adjustment).Pools
	for device := range pools {
		emit(poolSize, float64(pools[device].CPUs.Len()), device)
	}
	for device, pool := range state.sample.Pools {
		emit(poolUse, pool.Use, device)
		emit(poolPressure, pool.Pressure, device)
	}
	for id := range stock.Machine.NUMANodeIDs().All() {
		label := strconv.Itoa(id)
		cpus, sampled := state.sample.CPUs[id]
		if stock.Offer.Reclaimed {
			emit(headroom, float64(state.headroom.milli[id])/1000, label)
		}
		if sampled && (stock.Offer.Reclaimed || cpus.Claimed > 0) {
			emit(reclaimedUse, cpus.Reclaimed, label)
		}
		if thousandths, squeezed := state.adjustment.Rations[id]; squeezed {
			emit(ration, float64(thousandths)/1000, label)
		}
	}
}
