package process

import "github.com/dranuma/dranuma/test/testbed/programs"

// Env returns the environment for one of the driver's programs: the given NAME=value
// pairs, and [programs.CoverDir] if there is one. The caller's own environment is left out,
// because the programs would read flags from it. The result is never nil, which
// exec.Cmd would take to mean the caller's environment.
func Env(variables ...string) []string {
	env := append([]string{}, variables...)
	if dir := programs.CoverDir(); dir != "" {
		env = append(env, programs.CoverDirEnv+"="+dir)
	}
	return env
}
