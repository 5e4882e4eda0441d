// Package ledger stores the [placement.Record] of every prepared claim on disk, and ensures that no two records hold
// the same CPU. After a restart the daemon learns from the ledger what each claim holds, because the kubelet does not
// prepare the claims of a running pod again.
//
// Each record has a file of its own, so the cost of writing a record does not depend on how many others there are, and
// different records can be written at the same time.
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

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/placement"
	"github.com/dranuma/dranuma/pkg/safefile"
)

// Ledger holds the records of the prepared claims, in memory and on disk. It is safe for concurrent use, provided that
// calls of Add, Replace and Remove for the same claim do not overlap. Callers must not modify a record once it is in
// the ledger.
type Ledger struct {
	dir string

	mu      sync.Mutex                   // never held during I/O
	records map[string]*placement.Record // by claim UID
	// held is the union of the exclusive CPUs of all records.
	held mask.Set
	// grouped lists the records that can affect where other claims are placed; see [placement.Record.IsGrouped]. They are
	// kept apart so that placing a claim need not search all records.
	grouped []*placement.Record
}

// Place is a function that places a new claim and returns its record. The "held" parameter has the CPUs that other
// claims hold. The "grouped" parameter lists the records that can affect where the new claim is placed; see
// [placement.Record.IsGrouped]. The function must not keep or modify that list.
type Place func(held mask.Set, grouped []*placement.Record) (*placement.Record, error)

// Get returns the record of the claim with the given UID, or nil if there is none.
func (l *Ledger) Get(uid string) *placement.Record {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.records[uid]
}

// Records returns all records in a new slice, sorted by claim UID.
func (l *Ledger) Records() []*placement.Record {
	l.mu.Lock()
	records := slices.Collect(maps.Values(l.records))
	l.mu.Unlock()
	slices.SortFunc(records, func(a, b *placement.Record) int { return strings.Compare(a.UID, b.UID) })
	return records
}

// Held returns the exclusive CPUs of all records, including records that [Ledger.Add] is still writing to disk.
func (l *Ledger) Held() mask.Set {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held
}

// Add calls the given [Place] function, stores the resulting record, and returns that record once it is on disk. The
// function runs with the ledger locked, so that two claims cannot choose the same CPUs. It must be quick, and must not
// call the ledger.
//
// Add fails if the function fails, if the claim has a record already that is not vacated, if another record holds any
// of the CPUs, or if the file cannot be written. After a failed write the CPUs are free again, unless a file was left
// that cannot be removed, and a vacated record stays.
func (l *Ledger) Add(place Place) (*placement.Record, error) {
	record, vacated, err := l.reserve(place)
	if err != nil {
		return nil, err
	}
	if err := l.write(record); err != nil {
		// The write can fail after the file has been created, in the fsync of the directory. The file must then be put
		// back as it was before the record's CPUs are freed.
		if vacated != nil {
			err = errors.Join(err, l.write(vacated))
			l.swap(vacated)
		} else if _, statErr := os.Stat(l.file(record.UID)); statErr != nil {
			l.forget(record.UID)
		} else {
			err = errors.Join(err, l.Remove(record.UID))
		}
		return nil, fmt.Errorf("record the placement: %w", err)
	}
	return record, nil
}

// Replace stores a record in place of the claim's current record. It fails if the claim has no record, or if the new
// record has CPUs that the current one lacks. CPUs that only the current record has are freed once the new one is on
// disk.
func (l *Ledger) Replace(record *placement.Record) error {
	if old := l.Get(record.UID); old == nil || !old.CPUs().Contains(record.CPUs()) {
		return fmt.Errorf("claim %s does not hold CPUs %s", record, record.CPUs())
	}
	if err := l.write(record); err != nil {
		return fmt.Errorf("record the placement: %w", err)
	}
	l.swap(record)
	return nil
}

// Remove deletes a claim's record and frees its CPUs. It does nothing if the claim has no record. The CPUs are freed
// only after the file is durably gone, because otherwise a crash could leave two records that hold the same CPUs.
func (l *Ledger) Remove(uid string) error {
	if l.Get(uid) == nil {
		return nil
	}
	if err := safefile.RemoveDurably(l.file(uid)); err != nil {
		return fmt.Errorf("remove the record: %w", err)
	}
	l.forget(uid)
	return nil
}

// reserve calls the given [Place] function, and adds the resulting record to the ledger in memory. That keeps other
// claims off the CPUs while the file is written. It also returns the vacated record that the claim had, if any.
func (l *Ledger) reserve(place Place) (record, vacated *placement.Record, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if record, err = place(l.held, l.grouped); err != nil {
		return nil, nil, err
	}
	cpus, earlier := record.CPUs(), l.records[record.UID]
	switch {
	case earlier != nil && !earlier.Vacated:
		return nil, nil, fmt.Errorf("claim %s is recorded already", record)
	case cpus.Overlaps(l.held):
		return nil, nil, fmt.Errorf("claim %s has CPUs %s, which another claim holds", record, cpus.Intersect(l.held))
	}
	l.insert(record)
	return record, earlier, nil
}

// swap puts a record in place of its claim's current record in memory, and leaves the file alone.
func (l *Ledger) swap(record *placement.Record) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(record.UID)
	l.insert(record)
}

// forget removes a record from the ledger in memory, and leaves its file alone.
func (l *Ledger) forget(uid string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop(uid)
}

// insert adds a record to the ledger in memory. The caller must hold l.mu.
func (l *Ledger) insert(record *placement.Record) {
	l.records[record.UID], l.held = record, l.held.Union(record.CPUs())
	if record.IsGrouped() {
		l.grouped = append(l.grouped, record)
	}
}

// drop removes a claim's record from the ledger in memory. The claim must have a record, and the caller must hold l.mu.
func (l *Ledger) drop(uid string) {
	record := l.records[uid]
	l.held = l.held.Minus(record.CPUs())
	if record.IsGrouped() {
		l.grouped = slices.DeleteFunc(l.grouped, func(r *placement.Record) bool { return r == record })
	}
	delete(l.records, uid)
}

func (l *Ledger) write(record *placement.Record) error {
	data, err := encode(record)
	if err != nil {
		return err
	}
	return safefile.WriteDurably(l.file(record.UID), data, 0o600)
}

func (l *Ledger) file(uid string) string {
	return filepath.Join(l.dir, filepath.Base(uid)+".json")
}
