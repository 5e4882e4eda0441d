package cgroup

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

func TestApply(t *testing.T) {
	four := hugepage.Amounts{hugepage.Size2Mi: 4194304}
	hugetlb := HugetlbFiles(hugepage.Size2Mi)
	for _, tc := range []struct {
		name          string
		values        desired.Values
		files         []string
		before, after string
	}{
		{"CPUs are set", desired.Values{CPUs: mask.Of(1, 2)}, []string{FileCPUs}, "0-15", "1-2"},
		{"a quota is lifted", desired.Values{Unthrottled: true}, []string{FileQuota}, "400000 100000", "max"},
		{"no quota needs no write", desired.Values{Unthrottled: true}, []string{FileQuota}, "max 100000", "max 100000"},
		{"unlimited memory gets the default", desired.Values{Memory: desired.Bound{Default: 4096}}, []string{FileMemory}, "max", "4096"},
		{"the user's memory limit stays", desired.Values{Memory: desired.Bound{Default: 8192}}, []string{FileMemory}, "4096", "4096"},
		{"a memory cap lowers", desired.Values{Memory: desired.Bound{AtMost: 4096}}, []string{FileMemory}, "8192", "4096"},
		{"a memory cap does not raise", desired.Values{Memory: desired.Bound{Default: 8192, AtMost: 8192}}, []string{FileMemory}, "4096", "4096"},
		{"no quota gets the default", desired.Values{Quota: desired.Bound{Default: 2500}}, []string{FileQuota}, "max 100000", "250000 100000"},
		{"the user's quota stays", desired.Values{Quota: desired.Bound{Default: 100}}, []string{FileQuota}, "25000 50000", "25000 50000"},
		{"a quota cap lowers, whatever the period", desired.Values{Quota: desired.Bound{AtMost: 400}}, []string{FileQuota}, "25000 50000", "40000 100000"},
		{"a quota of all its CPUs is lifted", desired.Values{Quota: desired.Bound{RemoveAbove: 2000}}, []string{FileQuota}, "200000 100000", "max 100000"},
		{"a ration squeezes", desired.Values{Ration: desired.Ration{Squeezed: 10, Spec: 2000}}, []string{FileQuota}, "200000 100000", "1000 99999"},
		{"a ration grows", desired.Values{Ration: desired.Ration{Squeezed: 500, Spec: 2000}}, []string{FileQuota}, "1000 99999", "50000 99999"},
		{"a ration never exceeds the spec's quota", desired.Values{Ration: desired.Ration{Squeezed: 3000, Spec: 2000}}, []string{FileQuota}, "1000 99999", "200000 100000"},
		{"the end of a ration restores no quota", desired.Values{Ration: desired.Ration{Spec: desired.Unlimited}}, []string{FileQuota}, "1000 99999", "max 100000"},
		{"a weight is set", desired.Values{Priority: desired.Priority{Weight: 20}}, []string{FileWeight}, "100", "20"},
		{"idle is set", desired.Values{Priority: desired.Priority{Idle: true}}, []string{FileIdle}, "0", "1"},
		{"idle is undone", desired.Values{Priority: desired.Priority{WasIdle: true}}, []string{FileIdle}, "1", "0"},
		{"a quota of less than all its CPUs is kept", desired.Values{Quota: desired.Bound{RemoveAbove: 2000}}, []string{FileQuota}, "150000 100000", "150000 100000"},
		{"the kernel's least quota meets a smaller cap", desired.Values{Quota: desired.Bound{AtMost: 1}}, []string{FileQuota}, "1000 100000", "1000 100000"},
		{"hugepages are raised", desired.Values{Hugepages: four}, hugetlb, "0", "4194304"},
		{"a ceiling lowers", desired.Values{HugepagesAtMost: four}, hugetlb, "9223372036854771712", "4194304"},
		{"a ceiling does not raise", desired.Values{HugepagesAtMost: four}, hugetlb, "0", "0"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tree := At(t.TempDir())
			if err := os.MkdirAll(tree.Dir("/c"), 0o755); err != nil {
				t.Fatal(err)
			}
			for _, file := range tc.files {
				if err := os.WriteFile(filepath.Join(tree.Dir("/c"), file), []byte(tc.before+"\n"), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			changes, err := tree.Apply("/c", tc.values)
			if err != nil || (len(changes) == 0) != (tc.before == tc.after) {
				t.Errorf("changed %v, %v", changes, err)
			}
			for _, file := range tc.files {
				if got, err := tree.read("/c", file); err != nil || got != tc.after {
					t.Errorf("%s = %q, %v; want %q", file, got, err, tc.after)
				}
			}
		})
	}
}
