package ledger

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

var sample = &placement.Record{
	UID: "0b9f6a1c", Namespace: "db", Name: "main",
	PreparedAt: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
	Shares: []placement.Share{{
		Request: "main/two", Device: "numa0", ShareID: "5d1e",
		CPUs: mask.Of(2, 10), Mems: mask.Of(0), Memory: 1 << 30, Hugepages: hugepage.Amounts{hugepage.Size2Mi: 64 << 20},
		HugepagesMounts: map[hugepage.Size]string{hugepage.Size2Mi: "/dev/hugepages"},
		Warnings:        []v1alpha1.Warning{{Reason: v1alpha1.ReasonPlacementNotIdeal, Message: "it spans 2 L3 caches"}},
	}, {
		Request: "main/two", Device: "numa1", ShareID: "77ac",
		CPUs: mask.Of(4, 12), Mems: mask.Of(1), Memory: 1 << 30,
	}},
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t *testing.T, dir string) *Ledger {
	t.Helper()
	l, damaged, err := Open(dir)
	if err != nil || len(damaged) > 0 {
		t.Fatal(damaged, err)
	}
	return l
}

func holding(uid string, cpus mask.Set) Place {
	return func(mask.Set, []*placement.Record) (*placement.Record, error) {
		return &placement.Record{UID: uid, Shares: []placement.Share{{CPUs: cpus}}}, nil
	}
}

func TestRecordOfVersion1IsReadAndWritten(t *testing.T) {
	golden := must(os.ReadFile("testdata/claim-v1.json"))
	if got, err := decode(golden); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("read %+v, %v; want %+v", got, err, sample)
	}
	if got := must(encode(sample)); !bytes.Equal(got, bytes.TrimSpace(golden)) {
		t.Errorf("wrote\n%s\nwant\n%s", got, golden)
	}
}

func TestRecordWithPeersIsReadAndWritten(t *testing.T) {
	want := &placement.Record{
		ClaimRef: sample.ClaimRef, PreparedAt: sample.PreparedAt, Member: &placement.Member{AppGroup: "shop", Workload: "cart", Peers: []string{"front", "redis"}},
		Shares: []placement.Share{{
			Request: "main", Device: "numa0", ShareID: "5d1e", CPUs: mask.Of(2, 10),
			Peers: &v1alpha1.PeerStatus{Claims: 2, SharingCache: 1, Met: true},
		}},
	}
	golden := must(os.ReadFile("testdata/claim-v1-peers.json"))
	if got, err := decode(golden); err != nil || !reflect.DeepEqual(got, want) || !got.IsGrouped() {
		t.Errorf("read %+v, %v; want %+v, and grouped", got, err, want)
	}
	if got := must(encode(want)); !bytes.Equal(got, bytes.TrimSpace(golden)) {
		t.Errorf("wrote\n%s\nwant\n%s", got, golden)
	}
}

func TestDamagedFileIsNeverReadAsADifferentRecord(t *testing.T) {
	whole := must(encode(sample))
	for i := range whole {
		damaged := [][]byte{whole[:i]}
		for bit := range 8 {
			flipped := bytes.Clone(whole)
			flipped[i] ^= 1 << bit
			damaged = append(damaged, flipped)
		}
		for _, data := range damaged {
			// A flipped bit may only change the case of a key, which encoding/json ignores. The record is then intact.
			if got, err := decode(data); errors.Is(err, ErrNewer) || err == nil && !reflect.DeepEqual(got, sample) {
				t.Fatalf("%s was read as %+v, %v", data, got, err)
			}
		}
	}
}

func TestNewerRecordIsRefusedAndLeftAlone(t *testing.T) {
	dir, payload := t.TempDir(), []byte(`{"uid":"a"}`)
	newer := must(json.Marshal(envelope{Version: version + 1, Checksum: checksum(version+1, payload), Record: payload}))
	path := filepath.Join(dir, "a.json")
	if err := os.WriteFile(path, newer, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := Open(dir); !errors.Is(err, ErrNewer) {
		t.Errorf("got %v, want %v", err, ErrNewer)
	}
	if after := must(os.ReadFile(path)); !bytes.Equal(after, newer) {
		t.Errorf("the record became %s", after)
	}
}

func TestConcurrentClaimsGetDifferentCPUsAndOutlastARestart(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	var adders sync.WaitGroup
	for i := range 16 {
		adders.Go(func() {
			must(l.Add(func(held mask.Set, _ []*placement.Record) (*placement.Record, error) {
				return holding(fmt.Sprint(i), mask.Of(mask.Range(0, 63).Minus(held).First()))(held, nil)
			}))
		})
	}
	adders.Wait()
	want := mask.Range(0, 15).Minus(l.Get("7").CPUs())
	if err := l.Remove("7"); err != nil {
		t.Fatal(err)
	}
	reopened := open(t, dir)
	if l.Held() != want || reopened.Held() != want || !reflect.DeepEqual(reopened.Records(), l.Records()) {
		t.Errorf("held %s, and %s after a restart; want %s", l.Held(), reopened.Held(), want)
	}
}

func TestFailedAddHoldsNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "claims")
	l := open(t, dir)
	must(l.Add(holding("a", mask.Of(1, 2))))
	if _, err := l.Add(holding("b", mask.Of(2, 3))); err == nil {
		t.Error("a CPU was held twice")
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Add(holding("c", mask.Of(4))); err == nil {
		t.Error("a claim was added without its file")
	}
	if l.Held() != mask.Of(1, 2) || len(l.Records()) != 1 {
		t.Errorf("held %s by %v", l.Held(), l.Records())
	}
}

func TestVacatedRecordHoldsNothingAndGivesWayToANewOne(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "claims")
	l := open(t, dir)
	first := must(l.Add(holding("a", mask.Of(1, 2))))
	if _, err := l.Add(holding("a", mask.Of(3))); err == nil {
		t.Error("a record that is not vacated was overwritten")
	}
	if err := l.Replace(first.Vacate()); err != nil {
		t.Fatal(err)
	}
	for _, l := range []*Ledger{l, open(t, dir)} {
		if !l.Get("a").Vacated || !l.Held().IsZero() {
			t.Errorf("the record is %+v, and CPUs %s are held; want it vacated, and none", l.Get("a"), l.Held())
		}
	}
	if l.Replace(first) == nil {
		t.Error("Replace took CPUs that another claim could have by now")
	}

	if err := os.Rename(dir, dir+".away"); err != nil {
		t.Fatal(err)
	}
	if _, err := l.Add(holding("a", mask.Of(3))); err == nil || l.Get("a") == nil || !l.Held().IsZero() {
		t.Errorf("a failed write gave %v, and left %+v; want an error, and the vacated record", err, l.Get("a"))
	}
	if err := os.Rename(dir+".away", dir); err != nil {
		t.Fatal(err)
	}

	second := must(l.Add(holding("a", mask.Of(2, 3))))
	if reopened := open(t, dir); !reflect.DeepEqual(reopened.Get("a"), second) || l.Held() != mask.Of(2, 3) {
		t.Errorf("stored %+v, and CPUs %s are held; want %+v", reopened.Get("a"), l.Held(), second)
	}
}

func TestGrantsJoinTheSharesOfARequest(t *testing.T) {
	want := grant.Set{{Claim: sample.ClaimRef, Request: "main",
		CPUs: mask.Of(2, 4, 10, 12), Mems: mask.Of(0, 1), Memory: 2 << 30, Hugepages: sample.Shares[0].Hugepages}}
	if got := sample.Grants(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
