// Package ledger is the durable record of which claim holds what. The kubelet
// does not prepare a running pod again, so nothing else remembers.
//
// Each claim has a file of its own. Writing one costs the same however many
// there are, and waits for no other.
package ledger

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/mask"
)

// Ledger holds the prepared claims. It is safe for concurrent use, so long as
// calls that add or remove the same claim do not overlap.
type Ledger struct {
	dir string

	mu     sync.Mutex // never held during I/O
	claims map[string]*Claim
	held   mask.Set
	// grouped spares a placement the search of all claims.
	grouped []*Claim
}

// Place returns a new claim, given the CPUs that are held, and the claims for
// which [Claim.IsGrouped] holds.
type Place func(held mask.Set, grouped []*Claim) (*Claim, error)

// Get returns a claim, or nil.
func (l *Ledger) Get(uid string) *Claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.claims[uid]
}

// Claims returns every claim, ordered by UID.
func (l *Ledger) Claims() []*Claim {
	l.mu.Lock()
	claims := slices.Collect(maps.Values(l.claims))
	l.mu.Unlock()
	slices.SortFunc(claims, func(a, b *Claim) int { return strings.Compare(a.UID, b.UID) })
	return claims
}

// Held returns the CPUs of all claims, those still being written included.
func (l *Ledger) Held() mask.Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held
}

// Add records the claim that place returns. No other claim is placed meanwhile, so
// place must be quick. The record is on disk when Add succeeds.
func (l *Ledger) Add(place Place) (*Claim, error) {
	claim, err := l.reserve(place)
	if err != nil {
		return nil, err
	}
	if err := l.write(claim); err != nil {
		// Syncing the directory can fail with the file already in place.
		_, statErr := os.Stat(l.file(claim.UID))
		if statErr != nil {
			l.forget(claim.UID)
		} else {
			err = errors.Join(err, l.Remove(claim.UID))
		}
		return nil, fmt.Errorf("record the placement: %w", err)
	}
	return claim, nil
}

// Replace stores a new record of a claim, with the same CPUs as its old one.
func (l *Ledger) Replace(claim *Claim) error {
	if old := l.Get(claim.UID); old == nil || old.CPUs() != claim.CPUs() {
		return fmt.Errorf("claim %s does not hold CPUs %s", claim, claim.CPUs())
	}
	if err := l.write(claim); err != nil {
		return fmt.Errorf("record the placement: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(claim.UID)
	l.enter(claim)
	return nil
}

// Remove frees a claim, if it is there. Its CPUs can be placed again only once
// its record is surely gone, or a crash could bring back two holders of them.
func (l *Ledger) Remove(uid string) error {
	if l.Get(uid) == nil {
		return nil
	}
	if err := atomicfile.RemoveDurably(l.file(uid)); err != nil {
		return fmt.Errorf("remove the record: %w", err)
	}
	l.forget(uid)
	return nil
}

func (l *Ledger) reserve(place Place) (*Claim, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	claim, err := place(l.held, l.grouped)
	if err != nil {
		return nil, err
	}
	cpus := claim.CPUs()
	switch {
	case l.claims[claim.UID] != nil:
		return nil, fmt.Errorf("claim %s is recorded already", claim)
	case cpus.Overlaps(l.held):
		return nil, fmt.Errorf("claim %s has CPUs %s, which another claim holds", claim, cpus.Intersect(l.held))
	}
	l.enter(claim)
	return claim, nil
}

func (l *Ledger) forget(uid string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(uid)
}

// enter and drop need the lock.
func (l *Ledger) enter(claim *Claim) {
	l.claims[claim.UID], l.held = claim, l.held.Union(claim.CPUs())
	if claim.IsGrouped() {
		l.grouped = append(l.grouped, claim)
	}
}

func (l *Ledger) drop(uid string) {
	claim := l.claims[uid]
	l.held = l.held.Minus(claim.CPUs())
	if claim.IsGrouped() {
		l.grouped = slices.DeleteFunc(l.grouped, func(c *Claim) bool { return c == claim })
	}
	delete(l.claims, uid)
}

func (l *Ledger) write(claim *Claim) error {
	data, err := Encode(claim)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurably(l.file(claim.UID), data, 0o600)
}

func (l *Ledger) file(uid string) string {
	return filepath.Join(l.dir, filepath.Base(uid)+".json")
}
