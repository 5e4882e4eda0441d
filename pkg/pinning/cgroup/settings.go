package cgroup

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/enforce"
)

// QuotaPeriod is the CFS period of the quotas that the driver sets, in
// microseconds. It is the kubelet's default.
const QuotaPeriod = 100_000

// rationPeriod tells a ration from a quota of the kubelet's, with no record that
// a crash could lose.
const rationPeriod = 99_999

// Microseconds returns a quota in milli-CPUs as time in each [QuotaPeriod]. The
// kernel takes no less than a millisecond.
func Microseconds(milliCPU int64) int64 { return max(milliCPU*QuotaPeriod/1000, 1000) }

// MilliCPU returns a quota of time in each period as milli-CPUs. A quota or a
// period that is not positive means [enforce.Unlimited].
func MilliCPU(quota, period int64) int64 {
	if quota <= 0 || period <= 0 {
		return enforce.Unlimited
	}
	return max(quota*1000/period, 1)
}

// setting is what one file should hold.
type setting struct {
	file string
	// want returns the value to write, unless the current content meets the need.
	want func(current string) (value string, met bool)
}

func settings(v enforce.Values) []setting {
	var out []setting
	// The kernel prints lists in the same canonical form.
	if !v.CPUs.IsZero() {
		out = append(out, textSetting(FileCPUs, v.CPUs.String()))
	}
	if !v.Mems.IsZero() {
		out = append(out, textSetting(FileMems, v.Mems.String()))
	}
	if v.Unthrottled {
		out = append(out, setting{FileQuota, func(current string) (string, bool) { return "max", strings.HasPrefix(current, "max") }})
	}
	if v.Quota != (enforce.Bound{}) || v.Ration != (enforce.Ration{}) {
		out = append(out, quotaSetting(v.Quota, v.Ration))
	}
	// The kernel refuses a weight while the cgroup is idle.
	if v.Priority.Idle {
		out = append(out, textSetting(FileIdle, "1"))
	} else if v.Priority.WasIdle {
		out = append(out, textSetting(FileIdle, "0"))
	}
	if v.Priority.Weight > 0 {
		out = append(out, textSetting(FileWeight, strconv.FormatInt(v.Priority.Weight, 10)))
	}
	if v.Memory != (enforce.Bound{}) {
		out = append(out, limitSetting(FileMemory, v.Memory.Over))
	}
	for _, size := range v.Hugepages.Sizes() {
		for _, file := range HugetlbFiles(size) {
			out = append(out, limitSetting(file, func(int64) int64 { return v.Hugepages[size] }))
		}
	}
	for _, size := range v.HugepagesAtMost.Sizes() {
		for _, file := range HugetlbFiles(size) {
			out = append(out, limitSetting(file, func(n int64) int64 { return min(n, v.HugepagesAtMost[size]) }))
		}
	}
	return out
}

func textSetting(file, want string) setting {
	return setting{file, func(current string) (string, bool) { return want, current == want }}
}

func quotaSetting(bound enforce.Bound, ration enforce.Ration) setting {
	return setting{FileQuota, func(current string) (string, bool) {
		have, rationed := parseQuota(current)
		if rationed {
			have = cmp.Or(ration.Spec, enforce.Unlimited)
		}
		switch want := bound.Over(have); {
		case ration.Squeezed > 0 && ration.Squeezed < want:
			value := fmt.Sprint(Microseconds(ration.Squeezed), rationPeriod)
			return value, current == value
		case want == enforce.Unlimited:
			return fmt.Sprint("max ", QuotaPeriod), !rationed && have == want
		default:
			return fmt.Sprint(Microseconds(want), QuotaPeriod), !rationed && have != enforce.Unlimited && Microseconds(want) == Microseconds(have)
		}
	}}
}

// limitSetting sets a file of bytes to what over makes of its present limit.
func limitSetting(file string, over func(int64) int64) setting {
	return setting{file, func(current string) (string, bool) {
		have, ok := parseLimit(current)
		if !ok {
			have = enforce.Unlimited
		}
		want := over(have)
		if want == enforce.Unlimited {
			return "max", ok && have == want
		}
		return strconv.FormatInt(want, 10), ok && have == want
	}}
}

func parseQuota(text string) (milliCPU int64, rationed bool) {
	var quota, period int64
	_, _ = fmt.Sscan(text, &quota, &period) // "max" leaves both at zero
	return MilliCPU(quota, period), period == rationPeriod
}

func parseLimit(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	// A hugetlb limit that was never written reads as a number near 2^63.
	if text == "max" || err == nil && n >= 1<<62 {
		return enforce.Unlimited, true
	}
	return n, err == nil
}
