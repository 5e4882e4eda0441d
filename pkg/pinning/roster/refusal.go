package roster

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/safefile"
)

// Refusal says why a container was last kept from starting with a claim. The hook leaves it for the daemon to report,
// because the hook cannot reach the API server, and crun discards the hook's standard error.
type Refusal struct {
	PodUID    string `json:"podUID"`
	Namespace string `json:"namespace"`
	PodName   string `json:"podName"`
	Container string `json:"container"`
	Message   string `json:"message"`
}

// SetRefusal stores the latest refusal of a claim. It does nothing if the claim is not prepared.
func (r Roster) SetRefusal(claimUID string, refusal Refusal) error {
	if _, err := r.Owner(claimUID); errors.Is(err, ErrNotPrepared) {
		return nil
	}
	return store(r.refusalFile(claimUID), refusal)
}

// Refusal returns the latest refusal of a claim, or nil if it has none.
func (r Roster) Refusal(claimUID string) (*Refusal, error) {
	refusal, err := load[*Refusal](r.refusalFile(claimUID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return refusal, err
}

// Refusals returns the refusals of all claims, by claim UID. If some cannot be read, it returns the others together
// with an error.
func (r Roster) Refusals() (map[string]*Refusal, error) {
	uids, errs := uidsIn(r.RefusalsDir())
	if errors.Is(errs, fs.ErrNotExist) {
		return nil, nil
	}
	refusals := map[string]*Refusal{}
	for _, uid := range uids {
		if refusal, err := r.Refusal(uid); err != nil {
			errs = errors.Join(errs, err)
		} else if refusal != nil {
			refusals[uid] = refusal
		}
	}
	return refusals, errs
}

// RemoveRefusal removes the refusal of a claim, if it has one.
func (r Roster) RemoveRefusal(claimUID string) error { return safefile.Remove(r.refusalFile(claimUID)) }

// RefusalsDir returns the directory of the refusals, so that the daemon can watch it.
func (r Roster) RefusalsDir() string { return filepath.Join(r.dir, "refusals") }

func (r Roster) refusalFile(uid string) string { return fileOf(r.RefusalsDir(), uid) }
