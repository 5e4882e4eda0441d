package doctor

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/node"
	"github.com/dranuma/dranuma/test/testbed/captured"
)

func TestBundleOfACapturedMachineReadsAsTheSameMachine(t *testing.T) {
	captured.Each(t, func(t *testing.T, _, hostRoot string) {
		var archive bytes.Buffer
		dir := t.TempDir()
		if err := WriteBundle(&archive, node.Paths{HostRoot: hostRoot, PluginsDir: dir, CDIRoot: dir, RunDir: dir}, Report{}); err != nil {
			t.Fatal(err)
		}
		untar := exec.Command("tar", "-xz", "-C", dir)
		untar.Stdin = &archive
		if out, err := untar.CombinedOutput(); err != nil {
			t.Fatalf("unpack: %v: %s", err, out)
		}

		want, err := machine.Read(hostRoot)
		if err != nil {
			t.Fatal(err)
		}
		got, err := machine.Read(filepath.Join(dir, bundleDir, "machine"))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v\nwant %+v", got, err, want)
		}
	})
}
