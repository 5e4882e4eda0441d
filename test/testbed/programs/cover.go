package programs

import "os"

// CoverDirEnv tells a program that was built with -cover where to write its counters.
const CoverDirEnv = "GOCOVERDIR"

// CoverDir returns the directory in which "make coverage" collects the counters of
// child processes, or "" if coverage is not being collected.
func CoverDir() string { return os.Getenv(CoverDirEnv) }
