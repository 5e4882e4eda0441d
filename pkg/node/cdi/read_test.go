package cdi

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/placement"
)

func TestReadGivesBackGrantsAndMountsPastDamagedSpecs(t *testing.T) {
	dir := Dir{Path: t.TempDir(), HookPath: "/bin/" + grant.HookName, RunDir: "/run/dranuma"}
	mounts := map[hugepage.Size]string{hugepage.Size2Mi: "/pages"}
	record := &placement.Record{UID: "whole", Namespace: "default", Name: "app", Shares: []placement.Share{
		{Request: "main/two", CPUs: mask.Of(2), Mems: mask.Of(0), Hugepages: hugepage.Amounts{hugepage.Size2Mi: 4 << 20}, SharedMounts: mounts, HugepagesMounts: mounts},
		{Request: "main/two", CPUs: mask.Of(9), Mems: mask.Of(1), Memory: 1 << 30},
		{Request: "side", CPUs: mask.Of(3)},
	}}
	if err := dir.Write(record); err != nil {
		t.Fatal(err)
	}
	damaged := map[string]string{"cut": `{"devices": [`, "empty": `{}`, "hookless": `{"devices": [{"name": "main"}]}`}
	for uid, content := range damaged {
		if err := os.WriteFile(dir.file(uid), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	damaged["copy"] = ""
	if err := os.Link(dir.file("whole"), dir.file("copy")); err != nil {
		t.Fatal(err)
	}

	records, err := dir.Read()
	for uid := range damaged {
		if name := filepath.Base(dir.file(uid)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("the error does not name %s: %v", name, err)
		}
	}
	if len(records) != 1 || !reflect.DeepEqual(records[0].Grants(), record.Grants()) {
		t.Fatalf("got %+v, want the grants %+v", records, record.Grants())
	}
	if got := records[0].Shares[0].HugepagesMounts; !reflect.DeepEqual(got, mounts) {
		t.Errorf("got the mounts %v, want %v", got, mounts)
	}

	for _, want := range []int{len(damaged), 0} {
		if aside, err := dir.SetDamagedAside(); len(aside) != want || err != nil {
			t.Errorf("set aside %v, %v; want %d specs", aside, err, want)
		}
	}
	if records, err := dir.Read(); len(records) != 1 || err != nil {
		t.Errorf("with the damaged specs set aside, got %v, %v", records, err)
	}
}

func TestInjectionKeepsAVolumeAtThePathOfTheHugetlbfs(t *testing.T) {
	dir := Dir{Path: t.TempDir(), HookPath: "/bin/" + grant.HookName, RunDir: "/run/dranuma"}
	share := placement.Share{Request: "main", HugepagesMounts: map[hugepage.Size]string{hugepage.Size2Mi: "/pages"}}
	if err := dir.Write(&placement.Record{UID: "uid", Shares: []placement.Share{share}}); err != nil {
		t.Fatal(err)
	}
	cache, err := cdi.NewCache(cdi.WithSpecDirs(dir.Path), cdi.WithAutoRefresh(false))
	if err != nil {
		t.Fatal(err)
	}
	spec := &oci.Spec{Mounts: []oci.Mount{{Destination: "/pages", Type: "bind", Source: "/volume"}}}
	if _, err := cache.InjectDevices(spec, DeviceID("uid", "main")); err != nil {
		t.Fatal(err)
	}
	var mounts []hugetlbfs.Mount
	for _, m := range spec.Mounts {
		mounts = append(mounts, hugetlbfs.Mount{Destination: m.Destination, Type: m.Type, Source: m.Source})
	}
	if got := hugetlbfs.Plan(mounts, nil, func(string) bool { return true }); !reflect.DeepEqual(got, []hugetlbfs.Change{{Path: "/pages", Volume: "/volume"}}) {
		t.Errorf("for the mounts %+v the hook plans %+v, and not to uncover the volume", mounts, got)
	}
}
