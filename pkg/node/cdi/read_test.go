package cdi

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
)

func TestReadGivesBackGrantsAndMountsPastDamagedSpecs(t *testing.T) {
	dir := Dir{Path: t.TempDir(), HookPath: "/bin/" + grant.HookName, RunDir: "/run/dranuma"}
	mounts := map[hugepage.Size]string{hugepage.Size2Mi: "/pages"}
	claim := &ledger.Claim{Claim: grant.Claim{UID: "whole", Namespace: "default", Name: "app"}, Shares: []ledger.Share{
		{Request: "main/two", Resources: grant.Resources{CPUs: mask.Of(2), Mems: mask.Of(0), Hugepages: hugepage.Amounts{hugepage.Size2Mi: 4 << 20}}, HugepagesMounts: mounts},
		{Request: "main/two", Resources: grant.Resources{CPUs: mask.Of(9), Mems: mask.Of(1), Memory: 1 << 30}},
		{Request: "side", Resources: grant.Resources{CPUs: mask.Of(3)}},
	}}
	if err := dir.Write(claim); err != nil {
		t.Fatal(err)
	}
	damaged := map[string]string{"cut": `{"devices": [`, "empty": `{}`, "hookless": `{"devices": [{"name": "main"}]}`}
	for uid, content := range damaged {
		if err := os.WriteFile(dir.file(uid), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	claims, err := dir.Read()
	for uid := range damaged {
		if name := filepath.Base(dir.file(uid)); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("the error does not name %s: %v", name, err)
		}
	}
	if len(claims) != 1 || !reflect.DeepEqual(claims[0].Grants(), claim.Grants()) {
		t.Fatalf("got %+v, want the grants %+v", claims, claim.Grants())
	}
	if got := claims[0].Shares[0].HugepagesMounts; !reflect.DeepEqual(got, mounts) {
		t.Errorf("got the mounts %v, want %v", got, mounts)
	}
}
