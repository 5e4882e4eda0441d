package pinning

import (
	"slices"
	"syscall"
	"unsafe"
)

// RlimitRealtime is the OCI spec's name for the limit of a process's real-time priority.
const RlimitRealtime = "RLIMIT_RTPRIO"

// Rlimit is one resource limit in a container's OCI spec.
type Rlimit struct {
	Type string `json:"type"`
	Soft uint64 `json:"soft"`
}

// allowRealtime sees to it that a container's first process may choose real-time priorities up to the given one, and
// reports whether that is so. Normally the NRI plugin has put the limit into the spec. The runtime applies the spec's
// limits in order after the hook has run, so the hook can set the limit only if the spec has none.
func allowRealtime(pid int, spec []Rlimit, priority uint64) bool {
	for _, limit := range slices.Backward(spec) {
		if limit.Type == RlimitRealtime {
			return limit.Soft >= priority
		}
	}
	const rlimitRTPrio = 14
	limit := syscall.Rlimit{Cur: priority, Max: priority}
	_, _, errno := syscall.RawSyscall6(syscall.SYS_PRLIMIT64,
		uintptr(pid), rlimitRTPrio, uintptr(unsafe.Pointer(&limit)), 0, 0, 0)
	return errno == 0
}
