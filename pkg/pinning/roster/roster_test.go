package roster

import (
	"errors"
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
)

func TestRosterOfVersion1IsRead(t *testing.T) {
	r := At("testdata/v1")
	wantNode := desired.NodeState{Online: mask.Range(0, 15), Unclaimed: mask.MustParse("0-1,4-15"), AlwaysMems: mask.Of(250)}
	if got, err := r.NodeState(); err != nil || !reflect.DeepEqual(got, wantNode) {
		t.Errorf("node = %+v, %v", got, err)
	}
	if got, err := r.Owner("c1"); err != nil || got != "p1" {
		t.Errorf("owner = %q, %v", got, err)
	}
	grants := grant.Set{{Claim: grant.ClaimRef{UID: "c1", Namespace: "db", Name: "main"}, Request: "main", CPUs: mask.Of(2, 3)}}
	want := &PodEntry{
		UID: "p1", Path: "/kubepods/podp1", Namespace: "db", Name: "db-0", Grants: grants,
		SpecHugepages: hugepage.Amounts{hugepage.Size2Mi: 0},
		Holders:       []Holder{{Name: "app", Cgroup: "4f2a", Grants: grants}},
	}
	if got, err := r.Pod("p1"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("entry = %+v, %v", got, err)
	}
}

func TestOverridesOfVersion1AreRead(t *testing.T) {
	want := desired.Overrides{"/proc/irq/24/smp_affinity_list": {Original: "0-7", Ours: []string{"0-7", "0-1,4-7"}}}
	if got, err := At("testdata/v1-tuned").Overrides(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("overrides = %+v, %v", got, err)
	}
}

func TestListingAClaimAgainKeepsItsOwner(t *testing.T) {
	r := At(t.TempDir())
	if err := errors.Join(r.Create(), r.AddClaim("c", nil), r.SetOwner("c", "p"), r.AddClaim("c", nil)); err != nil {
		t.Fatal(err)
	}
	if got, err := r.Owner("c"); err != nil || got != "p" {
		t.Errorf("owner = %q, %v", got, err)
	}
	if _, err := r.Owner("other"); !errors.Is(err, ErrNotPrepared) {
		t.Errorf("an unlisted claim gave %v", err)
	}
}
