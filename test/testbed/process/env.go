package process

import "os"

// coverDirEnv tells a program that was built with -cover where to write its counters.
const coverDirEnv = "GOCOVERDIR"

// CoverDir returns the directory in which "make coverage" collects the counters of
// child processes, or "" if coverage is not being collected.
func CoverDir() string { return os.Getenv(coverDirEnv) }

// Env returns the environment for one of the driver's programs: the given NAME=value
// pairs, and [CoverDir] if there is one. The caller's own environment is left out,
// because the programs would read flags from it. The result is never nil, which
// exec.Cmd would take to mean the caller's environment.
func Env(variables ...string) []string {
	env := append([]string{}, variables...)
	if dir := CoverDir(); dir != "" {
		env = append(env, coverDirEnv+"="+dir)
	}
	return env
}
