package cgroup

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// QuotaPeriod is the CFS period of the quotas that the driver sets, in
// microseconds. It is the kubelet's default.
const QuotaPeriod = 100_000

// rationPeriod is the CFS period, in microseconds, that the driver writes to cpu.max with a ration. It differs from
// the kubelet's period of 100000, so cpu.max itself shows whether its quota is a ration. The driver therefore does
// not have to record elsewhere which cgroups it has rationed. A crash could lose such a record.
const rationPeriod = 99_999

// Microseconds converts a quota in milli-CPUs to microseconds in each [QuotaPeriod]. The
// result is at least a millisecond, which is the least that the kernel accepts.
func Microseconds(milliCPU int64) int64 { return max(milliCPU*QuotaPeriod/1000, 1000) }

// MilliCPU converts a CFS quota and its period to milli-CPUs. It returns
// [desired.Unlimited] if the quota or the period is not positive.
func MilliCPU(quota, period int64) int64 {
	if quota <= 0 || period <= 0 {
		return desired.Unlimited
	}
	return max(quota*1000/period, 1)
}

// setting names one file of a cgroup, and has a function that computes what that file should hold.
type setting struct {
	file string
	// want is a function that is given the file's content. It returns the value to write, and whether the content is
	// already right. Nothing is written if the content is right.
	want func(current string) (value string, met bool)
	// floor, if set, names the file with the use that a limit applies to. The limit is not set below that use.
	floor string
}

// settings returns a [setting] for each cgroup file that v affects, in the order in which to write the files.
func settings(v desired.Values) []setting {
	var out []setting
	// A cpuset can be compared as text, because the kernel and mask.Set print the same list, such as "0-3,8".
	if !v.CPUs.IsZero() {
		out = append(out, textSetting(FileCPUs, v.CPUs.String()))
	}
	if !v.Mems.IsZero() {
		out = append(out, textSetting(FileMems, v.Mems.String()))
	}
	if v.Unthrottled {
		out = append(out, setting{file: FileQuota, want: func(current string) (string, bool) {
			return "max", strings.HasPrefix(current, "max")
		}})
	}
	if v.Quota != (desired.Bound{}) || v.Ration != (desired.Ration{}) {
		out = append(out, quotaSetting(v.Quota, v.Ration))
	}
	// cpu.idle comes before cpu.weight, because the kernel refuses a weight while the
	// cgroup is idle.
	if v.Priority.Idle {
		out = append(out, textSetting(FileIdle, "1"))
	} else if v.Priority.WasIdle {
		out = append(out, textSetting(FileIdle, "0"))
	}
	if v.Priority.Weight > 0 {
		out = append(out, textSetting(FileWeight, strconv.FormatInt(v.Priority.Weight, 10)))
	}
	if v.Memory != (desired.Bound{}) {
		out = append(out, limitSetting(FileMemory, v.Memory.Apply))
	}
	if v.MemoryLow > 0 {
		out = append(out, limitSetting(FileLow, func(n int64) int64 { return max(n, v.MemoryLow) }))
	}
	if v.NoSwap {
		out = append(out, textSetting(FileSwap, "0"))
	}
	for _, size := range v.Hugepages.Sizes() {
		for _, file := range HugetlbFiles(size) {
			out = append(out, hugetlbSetting(file, func(int64) int64 { return v.Hugepages[size] }))
		}
	}
	for _, size := range v.HugepagesAtMost.Sizes() {
		for _, file := range HugetlbFiles(size) {
			out = append(out, hugetlbSetting(file, func(n int64) int64 { return min(n, v.HugepagesAtMost[size]) }))
		}
	}
	return out
}

func textSetting(file, want string) setting {
	return setting{file: file, want: func(current string) (string, bool) { return want, current == want }}
}

// quotaSetting returns the [setting] for cpu.max. The desired quota is the kubelet's quota, adjusted by
// [desired.Bound.Apply]. If ration.Squeezed is set and is lower than that, it is written instead.
//
// The kubelet's quota is normally read from cpu.max. While that file holds a ration, ration.Spec is used as the
// kubelet's quota.
func quotaSetting(bound desired.Bound, ration desired.Ration) setting {
	return setting{file: FileQuota, want: func(current string) (string, bool) {
		have, rationed := parseQuota(current)
		if rationed {
			have = cmp.Or(ration.Spec, desired.Unlimited)
		}
		switch want := bound.Apply(have); {
		case ration.Squeezed > 0 && ration.Squeezed < want:
			value := fmt.Sprint(Microseconds(ration.Squeezed), rationPeriod)
			return value, current == value
		case want == desired.Unlimited:
			return fmt.Sprint("max ", QuotaPeriod), !rationed && have == want
		default:
			same := have != desired.Unlimited && Microseconds(want) == Microseconds(have)
			return fmt.Sprint(Microseconds(want), QuotaPeriod), !rationed && same
		}
	}}
}

// limitSetting returns the [setting] for a file that holds a limit in bytes, such as memory.max. The function
// adjust is given the present limit, and returns the desired one.
func limitSetting(file string, adjust func(int64) int64) setting {
	return setting{file: file, want: func(current string) (string, bool) {
		have, ok := parseLimit(current)
		if !ok {
			have = desired.Unlimited
		}
		want := adjust(have)
		if want == desired.Unlimited {
			return "max", ok && have == want
		}
		return strconv.FormatInt(want, 10), ok && have == want
	}}
}

// hugetlbSetting is [limitSetting] for a hugetlb limit. The kernel refuses such a limit if the cgroup uses more, and
// that must not keep the pod's holders from starting. So the limit only follows the use down.
func hugetlbSetting(file string, adjust func(int64) int64) setting {
	s := limitSetting(file, adjust)
	s.floor = strings.TrimSuffix(file, "max") + "current"
	return s
}

// parseQuota parses the content of cpu.max, and returns the quota. The second result is true if the period is
// [rationPeriod], which means that the driver wrote the quota as a ration.
func parseQuota(text string) (milliCPU int64, rationed bool) {
	var quota, period int64
	_, _ = fmt.Sscan(text, &quota, &period) // "max" leaves both at zero
	return MilliCPU(quota, period), period == rationPeriod
}

// parseLimit parses the content of a file such as memory.max, which is a number of bytes or "max".
// It reports false for any other text.
func parseLimit(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	// A hugetlb limit that was never written reads as a number near 2^63, so treat such a number as no limit.
	neverWritten := err == nil && n >= 1<<62
	if text == "max" || neverWritten {
		return desired.Unlimited, true
	}
	return n, err == nil
}
