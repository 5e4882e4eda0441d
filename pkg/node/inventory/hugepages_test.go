package inventory

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

func TestSetHugepages(t *testing.T) {
	for _, test := range []struct {
		name        string
		withoutNUMA bool
		numaNode    int
		wantErr     error
	}{
		{name: "the pool of a NUMA node is resized", numaNode: 1},
		{name: "without NUMA, the machine's pool is that of node 0", withoutNUMA: true},
		{name: "a pool that does not exist is not created", numaNode: 2, wantErr: os.ErrNotExist},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := t.TempDir()
			must(t, fakesysfs.Write(synthetic.Spec{Sockets: 2, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20}}, root))
			if test.withoutNUMA {
				must(t, os.RemoveAll(filepath.Join(root, "sys/devices/system/node")))
			}
			err := setHugepages(root, offer.HugepagePool{NUMANode: test.numaNode, Size: hugepage.Size2Mi, Pages: 7})
			if !errors.Is(err, test.wantErr) {
				t.Fatalf("error = %v, want %v", err, test.wantErr)
			}
			free, total, err := machine.FreeHugepages(root, test.numaNode, hugepage.Size2Mi)
			if !errors.Is(err, test.wantErr) || err == nil && (free != 7 || total != 7) {
				t.Errorf("the pool has %d of %d pages free, %v; want 7 of 7", free, total, err)
			}
		})
	}
}
