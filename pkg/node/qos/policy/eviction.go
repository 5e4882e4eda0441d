package policy

// These constants say when a reclaimed pod is evicted.
const (
	// evictPressure is the minimum memory pressure (PSI) at which the machine can count as short of memory.
	evictPressure = 0.1
	// The machine counts as short of memory only if less than the fraction evictAvailable of its memory is available.
	// Pressure alone could come from a pod at its own memory limit, and evicting another pod would not help that pod.
	evictAvailable = 0.1
	// A pod is evicted once the shortage has lasted for evictAfter periods in a row.
	evictAfter = 6
	// evictPause is the minimum number of periods between evictions. It gives the evicted pod time to free its memory.
	evictPause = 12
)

// shortage is what the policy remembers about a shortage of memory on the whole machine.
type shortage struct {
	// lasted counts the periods in a row with a shortage.
	lasted int
	// pause counts down the periods until another eviction is allowed.
	pause int
	// evict is true if the latest period calls for an eviction.
	evict bool
}

func (s shortage) next(sample Sample) shortage {
	s.pause = max(0, s.pause-1)
	if s.lasted++; sample.MemoryPressure < evictPressure || sample.MemoryAvailable >= evictAvailable {
		s.lasted = 0
	}
	if s.evict = s.lasted >= evictAfter && s.pause == 0; s.evict {
		s.pause = evictPause
	}
	return s
}
