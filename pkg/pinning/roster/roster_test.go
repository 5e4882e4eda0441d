package roster

import (
	"errors"
	"reflect"
	"testing"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
)

func TestRosterOfVersion1IsRead(t *testing.T) {
	r := At("testdata/v1")
	wantNode := enforce.Node{Online: mask.Range(0, 15), Unclaimed: mask.MustParse("0-1,4-15"), AlwaysMems: mask.Of(250)}
	if got, err := r.Node(); err != nil || !reflect.DeepEqual(got, wantNode) {
		t.Errorf("node = %+v, %v", got, err)
	}
	if got, err := r.Owner("c1"); err != nil || got != "p1" {
		t.Errorf("owner = %q, %v", got, err)
	}
	grants := grant.Set{{Claim: grant.Claim{UID: "c1", Namespace: "db", Name: "main"}, Request: "main", Resources: grant.Resources{CPUs: mask.Of(2, 3)}}}
	want := &Tenant{
		Pod: cgroup.Pod{UID: "p1", Path: "/kubepods/podp1"}, Namespace: "db", Name: "db-0", Grants: grants,
		SpecHugepages: hugepage.Amounts{hugepage.Size2Mi: 0},
		Holders:       []Holder{{Name: "app", Cgroup: "4f2a", Grants: grants}},
	}
	if got, err := r.Tenant("p1"); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("tenant = %+v, %v", got, err)
	}
}

func TestListingAClaimAgainKeepsItsOwner(t *testing.T) {
	r := At(t.TempDir())
	if err := errors.Join(r.Create(), r.AddClaim("c"), r.SetOwner("c", "p"), r.AddClaim("c")); err != nil {
		t.Fatal(err)
	}
	if got, err := r.Owner("c"); err != nil || got != "p" {
		t.Errorf("owner = %q, %v", got, err)
	}
	if _, err := r.Owner("other"); !errors.Is(err, ErrNotPrepared) {
		t.Errorf("an unlisted claim gave %v", err)
	}
}
