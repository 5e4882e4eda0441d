// Package cli is what the project's commands have in common: how they run, and how they write to a terminal.
//
// # Running a command
//
// A program builds a tree of cobra commands and passes its root to [Run], which prints any error and returns the exit
// status: 0 for success, 2 for wrong usage or an error marked with [BadInput], and 1 for every other error. Run also
// lets an environment variable stand in for each flag, such as HOST_ROOT for --host-root, unless the program has called
// [IgnoreEnvironment].
//
// # Output
//
// Results go to standard output, and warnings go through [Warn] to standard error. [AddOutput] gives a command the
// --output flag, with which the user chooses between text for people and JSON or YAML for programs.
//
// # Text for a terminal
//
// Names and messages that come from a cluster or a file may contain control characters. [Printable] makes such text
// safe to show, and [Table] does so for every cell that it lays out. [ShortList] abridges a long list of names. These
// three do no I/O, so packages that only compute a report can use them to format it. [WantsColor] tells a command
// whether to ask such a package for colour.
//
// # The version
//
// Package buildinfo finds what a command prints for --version.
package cli
