package plan

import (
	"fmt"
	"strconv"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

// noIdleStates is the resume latency that forbids all idle states. The value 0 means the opposite: no limit.
const noIdleStates = "n/a"

// powerValue returns the text that a tuning asks for in the file of a resume latency or a governor, or "" for none.
func powerValue(kind Kind, t grant.Tuning) string {
	switch {
	case kind == Governor:
		return t.Governor
	case kind == WakeLatency && t.WakeLatency != nil && t.WakeLatency.Microseconds() == 0:
		return noIdleStates
	case kind == WakeLatency && t.WakeLatency != nil:
		return strconv.FormatInt(t.WakeLatency.Microseconds(), 10)
	}
	return ""
}

// powerGoal decides a resume latency or a governor. Either acts on a group of CPUs: the threads of a core, or the
// CPUs of a cpufreq policy. It is changed only if all of them ask for the same value.
func (n Node) powerGoal(s *Setting, original string) goal {
	asking := n.asking(s)
	if asking.IsZero() {
		return goal{Want: original}
	}
	group, shared := s.CPUs, "a cpufreq policy"
	for _, core := range n.Machine.Cores {
		if s.Kind == WakeLatency && core.Overlaps(s.CPUs) {
			group, shared = core, "the idle states of a core"
		}
	}
	var want string
	askedBy := map[string]mask.Set{}
	for i := range n.Requests {
		request := &n.Requests[i]
		value := powerValue(s.Kind, request.Tuning)
		if askedBy[value] = askedBy[value].Union(request.CPUs); request.CPUs.Has(asking.First()) {
			want = value
		}
	}
	switch {
	case satisfies(s.Kind, original, want) && askedBy[want].Contains(asking):
		return goal{Want: original}
	case !askedBy[want].Contains(group):
		return goal{Want: original, For: asking, Obstacle: fmt.Sprintf(
			"%s would change for other CPUs too; claim all of CPUs %s with one class", shared, group)}
	}
	return goal{Want: want, For: asking}
}

// satisfies reports whether a value is as good as the wanted one. A lower limit on the resume latency is.
func satisfies(kind Kind, value, want string) bool {
	if kind != WakeLatency || value == want {
		return value == want
	}
	have, _ := strconv.Atoi(value)
	most, _ := strconv.Atoi(want) // 0 if no idle state is allowed
	return value == noIdleStates || 0 < have && have <= most
}
