package sample

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

func TestPodsEarlierThrottlingDoesNotHideTheContainers(t *testing.T) {
	cgroups := cgroup.At(t.TempDir())
	for path, stat := range map[string]string{"/pod": "throttled_usec 60000000", "/pod/app": "throttled_usec 2000000"} {
		if err := os.MkdirAll(cgroups.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(cgroups.Dir(path), "cpu.stat"), []byte(stat), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := ReadContention(cgroups, "/pod/app"); got != (Contention{Throttled: 62 * time.Second}) || err != nil {
		t.Errorf("got %+v and the error %v, want 62 s and no pressure", got, err)
	}
}
