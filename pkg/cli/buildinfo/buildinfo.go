// Package buildinfo says which version of the commands is running. It imports only the
// standard library, so that the hook can use it.
package buildinfo

import (
	"runtime/debug"
	"strings"
)

// Version returns linked, the version that the build gave to the linker. If that is empty, it
// returns the version that Go recorded for the module: the one given to "go install", or one
// made from the checkout's commit. Like a release's version, the result has no leading "v".
func Version(linked string) string {
	if linked != "" {
		return linked
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		if version, ok := strings.CutPrefix(info.Main.Version, "v"); ok {
			return version
		}
	}
	return "devel"
}
