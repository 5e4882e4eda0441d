package qos

import (
	"maps"
	"time"
)

// headroomInterval is the minimum time between two changes of the headroom. Each change rewrites a ResourceSlice, which
// makes the scheduler try its pending pods again.
const headroomInterval = time.Minute

// headroomOffer is the reclaimed time that the scheduler is offered, and when that amount last changed.
type headroomOffer struct {
	milli   map[int]int64 // milli-CPUs by NUMA node
	changed time.Time
}

// follow returns a headroomOffer with the given amounts, which are the milli-CPUs that the policy wants to offer on
// each NUMA node. It returns its receiver unchanged if the headroom last changed less than headroomInterval ago.
func (o headroomOffer) follow(milli map[int]int64, now time.Time) headroomOffer {
	if maps.Equal(o.milli, milli) || now.Sub(o.changed) < headroomInterval {
		return o
	}
	return headroomOffer{milli: milli, changed: now}
}

// withdraw returns a headroomOffer with no reclaimed time. Unlike [headroomOffer.follow], it does not wait for
// headroomInterval.
func (o headroomOffer) withdraw(now time.Time) headroomOffer {
	if len(o.milli) == 0 {
		return o
	}
	return headroomOffer{changed: now}
}
