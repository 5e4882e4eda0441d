// Package preflight checks that a node and its cluster have what the driver needs. The daemon runs the checks before
// it serves the node, and "dranuma doctor" runs them on request.
//
// A check returns nil if it passes, and an [*Error] if it finds a problem that it knows how to fix. Any other error
// means that the check itself could not be made, which is a failure too, unless it is [ErrCannotTell].
// A check may join several errors with [errors.Join].
package preflight

import "errors"

// ErrCannotTell is wrapped by the error of a check that found no problem, but lacked the evidence to rule one out. The
// daemon logs such an error and starts, and "dranuma doctor" lists the check as skipped.
var ErrCannotTell = errors.New("cannot tell")

// Error is a problem that a check has found, together with its remedy.
type Error struct {
	// Cause says what is wrong.
	Cause error
	// Fix tells an administrator what to do about it.
	Fix string
}

// Error returns the cause and the fix, separated by a semicolon.
func (e *Error) Error() string { return e.Cause.Error() + "; " + e.Fix }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }
