package grant

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
)

// HookName is the name of the hook's binary, and the first word of its command line.
const HookName = "dranuma-hook"

// inputVersion is the version of [Input] that this release writes. A container that was created before an upgrade
// still has the old release's hook arguments in its OCI spec, so every release must read all earlier versions.
const inputVersion = 1

// Input is what the daemon passes to one run of the hook, through the claim's CDI spec.
type Input struct {
	// RunDir is the directory of the roster, on the host.
	RunDir string `json:"runDir"`
	Grant  Grant  `json:"grant"`
}

type versionedInput struct {
	Version int `json:"version"`
	Input
}

// Args encodes the Input as the hook's command line: [HookName], and then one JSON argument.
func (in Input) Args() ([]string, error) {
	data, err := json.Marshal(versionedInput{Version: inputVersion, Input: in})
	if err != nil {
		return nil, fmt.Errorf("encode the hook's input: %w", err)
	}
	return []string{HookName, string(data)}, nil
}

// ParseArgs decodes a command line that [Input.Args] made, in this release or an earlier one. It
// fails if the input is incomplete, or is in the newer format of a later release.
func ParseArgs(args []string) (Input, error) {
	if len(args) != 2 {
		return Input{}, errors.New("want one argument, which dranuma writes into a CDI spec; " +
			"only the container runtime runs this program")
	}
	var in versionedInput
	err := json.Unmarshal([]byte(args[1]), &in)
	switch {
	case in.Version > inputVersion:
		return Input{}, fmt.Errorf("the hook's input has version %d, and this release reads up to %d; "+
			"install the newer release again", in.Version, inputVersion)
	case err != nil:
		return Input{}, fmt.Errorf("decode the hook's input: %w", err)
	case in.Version < 1 || in.RunDir == "" || in.Grant.Claim.UID == "" || in.Grant.Request == "":
		return Input{}, errors.New("the hook's input lacks its version, run directory, claim or request")
	}
	return in.Input, nil
}

// Hook is the program and command line of one hook in a container's OCI spec.
type Hook struct {
	Path string   `json:"path"`
	Args []string `json:"args"`
}

// FromHooks returns the grants in the arguments of a container's createRuntime hooks.
// It ignores hooks that run another program than [HookName].
func FromHooks(hooks []Hook) (Set, error) {
	var grants Set
	for _, hook := range hooks {
		if filepath.Base(hook.Path) != HookName {
			continue
		}
		in, err := ParseArgs(hook.Args)
		if err != nil {
			return nil, err
		}
		grants = grants.With(in.Grant)
	}
	return grants, nil
}
