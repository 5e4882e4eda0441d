package inspect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// tunables are the settings of the host that can delay a holder. A setting that the kernel lacks delays nobody.
type tunables struct {
	// tickless are the CPUs of the kernel parameter nohz_full.
	tickless mask.Set
	// sleepy are the CPUs that may enter any idle state.
	sleepy mask.Set
	// scaled are the CPUs whose governor lowers their frequency.
	scaled mask.Set
	// throttlesRealtime says that the kernel stops real-time threads for a part of each second.
	throttlesRealtime bool
}

func readTunables(hostRoot string, cpus mask.Set) (t tunables) {
	read := func(format string, args ...any) string {
		data, _ := os.ReadFile(filepath.Join(hostRoot, fmt.Sprintf(format, args...)))
		return strings.TrimSpace(string(data))
	}
	const cpuDir = "sys/devices/system/cpu/"
	t.tickless, _ = mask.Parse(read(cpuDir + "nohz_full")) // The file reads "(null)" without the parameter.
	for cpu := range cpus.All() {
		hasIdleStates := read(cpuDir+"cpu%d/cpuidle/state1/name", cpu) != ""
		if hasIdleStates && read(cpuDir+"cpu%d/power/pm_qos_resume_latency_us", cpu) == "0" {
			t.sleepy.Add(cpu)
		}
		if governor := read(cpuDir+"cpu%d/cpufreq/scaling_governor", cpu); governor != "" && governor != "performance" {
			t.scaled.Add(cpu)
		}
	}
	runtime := read("proc/sys/kernel/sched_rt_runtime_us")
	t.throttlesRealtime = runtime != "" && runtime != "-1" && runtime != read("proc/sys/kernel/sched_rt_period_us")
	return t
}
