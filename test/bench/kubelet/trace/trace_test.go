package main

import (
	"reflect"
	"slices"
	"testing"
)

var testDemand = demand{cpus: 1000, gibPerCPU: 8}

func TestSeedDecidesTheTrace(t *testing.T) {
	if !reflect.DeepEqual(newTrace(1, 50, testDemand), newTrace(1, 50, testDemand)) {
		t.Error("one seed gave two traces")
	}
	if reflect.DeepEqual(newTrace(1, 50, testDemand), newTrace(2, 50, testDemand)) {
		t.Error("two seeds gave one trace")
	}
}

func TestTraceKeepsTheDemandAtItsLimit(t *testing.T) {
	for seed := range uint64(10) {
		arrivedAt, wanted := map[workload]int{}, 0
		for now, s := range newTrace(seed, 200, testDemand) {
			for _, w := range s.departures {
				if _, ok := arrivedAt[w]; !ok {
					t.Fatalf("seed %d, step %d: %+v ends, but does not exist", seed, now, w)
				}
				delete(arrivedAt, w)
				wanted -= w.cpus
			}
			for _, w := range s.arrivals {
				if w.cpus > numaNodeSize.cpus || w.gib > numaNodeSize.gib {
					t.Fatalf("seed %d, step %d: %+v would not fit an empty NUMA node", seed, now, w)
				}
				arrivedAt[w] = now
				wanted += w.cpus
			}
			if spare := testDemand.cpus - wanted; spare < 0 || spare >= slices.Max(cpuCounts) {
				t.Fatalf("seed %d, step %d: the workloads ask for %d CPUs, and the limit is %d", seed, now, wanted, testDemand.cpus)
			}
			for w, then := range arrivedAt {
				if now-then >= longestLife {
					t.Fatalf("seed %d, step %d: %+v of step %d has not ended", seed, now, w, then)
				}
			}
		}
	}
}
