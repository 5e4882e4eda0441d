package inspect

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func writeFiles(t *testing.T, root string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// writeThread adds or replaces a thread of process 100, which has had a CPU for the given number of time slices.
func writeThread(t *testing.T, root string, id int, name, cgroup string, flags, cpu, slices int) {
	t.Helper()
	dir := fmt.Sprintf("proc/100/task/%d/", id)
	writeFiles(t, root, map[string]string{
		dir + "stat":      fmt.Sprintf("%d (%s) S 1 1 1 0 -1 %d %s%d%s", id, name, flags, strings.Repeat("0 ", 29), cpu, strings.Repeat(" 0", 13)),
		dir + "schedstat": fmt.Sprint(slices*1000, 0, slices),
		dir + "cgroup":    "0::" + cgroup,
	})
}

func TestScansFindTheThreadsThatRanOnTheCPUs(t *testing.T) {
	root, cpus := t.TempDir(), mask.Of(2, 3)
	writeFiles(t, root, map[string]string{"proc/2/comm": "sh"})
	if _, err := openProc(root); err == nil {
		t.Error("the /proc of a container counts as the host's")
	}
	writeFiles(t, root, map[string]string{"proc/2/comm": "kthreadd"})
	proc, err := openProc(root)
	if err != nil {
		t.Fatal(err)
	}
	const service, bound = "/../../system.slice/ssh.service", flagKernel | flagNoSetAffinity
	writeThread(t, root, 101, "asleep", service, 0, 2, 7)
	writeThread(t, root, 102, "keeps (waking)", service, 0, 2, 7)
	writeThread(t, root, 103, "kworker/u8:1", "/", bound, 0, 7)
	writeThread(t, root, 104, "ksoftirqd/3", "/", bound, 3, 7)
	writeThread(t, root, 105, "elsewhere", service, 0, 1, 7)
	earlier := proc.scan(cpus)
	writeThread(t, root, 102, "keeps (waking)", service, 0, 2, 10)
	writeThread(t, root, 103, "kworker/u8:1", "/", bound, 3, 90)
	writeThread(t, root, 104, "ksoftirqd/3", "/", bound, 3, 9)
	writeThread(t, root, 105, "elsewhere", service, 0, 1, 90)
	writeThread(t, root, 106, "kswapd0", "/", flagKernel, 2, 90)
	writeThread(t, root, 107, "ending", "/", 0, 2, 1)
	if err := os.Remove(filepath.Join(root, "proc/100/task/107/cgroup")); err != nil {
		t.Fatal(err)
	}

	got := map[visit]uint64{}
	addRuns(got, earlier, proc.scan(cpus))
	want := map[visit]uint64{
		{"keeps (waking)", "system.slice/ssh.service", Process, 2}: 3,
		{"kworker/u8:1", "", UnboundWorker, 3}:                     1,
		{"ksoftirqd/3", "", BoundKernelThread, 3}:                  2,
		{"kswapd0", "", KernelThread, 2}:                           1,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTunablesThatCanDelayAHolder(t *testing.T) {
	root := t.TempDir()
	writeFiles(t, filepath.Join(root, "sys/devices/system/cpu"), map[string]string{
		"nohz_full":                "1-2",
		"cpu0/cpuidle/state1/name": "C1", "cpu0/power/pm_qos_resume_latency_us": "0", "cpu0/cpufreq/scaling_governor": "performance",
		"cpu1/cpuidle/state1/name": "C1", "cpu1/power/pm_qos_resume_latency_us": "n/a", "cpu1/cpufreq/scaling_governor": "powersave",
		"cpu2/power/pm_qos_resume_latency_us": "0",
	})
	writeFiles(t, root, map[string]string{"proc/sys/kernel/sched_rt_runtime_us": "950000", "proc/sys/kernel/sched_rt_period_us": "1000000"})
	got := readTunables(root, mask.Range(0, 2))
	if want := (tunables{tickless: mask.Of(1, 2), sleepy: mask.Of(0), scaled: mask.Of(1), throttlesRealtime: true}); got != want {
		t.Errorf("tickless %s, sleepy %s, scaled %s, real time throttled: %t", got.tickless, got.sleepy, got.scaled, got.throttlesRealtime)
	}
}
