// Package safefile writes and locks files so that a crash or a concurrent reader finds them in a
// sound state. The hook imports this package, so it uses only the standard library.
//
// A write is atomic if a reader sees the old content or the new content, and never a part. [Write]
// achieves that by renaming a temporary file. A writer that is killed leaves its temporary file
// behind, and [Tidy] removes such files.
//
// A change is durable if it also survives a power cut. [WriteDurably] and [RemoveDurably] wait for
// the disk, so they are much slower, and are meant for state that cannot be rebuilt after a reboot.
//
// [Lock] takes a file lock that excludes both other processes and other goroutines. The kernel
// drops the lock when its process dies, so a lock is never stale.
//
// github.com/google/renameio is not used, because it always syncs the file and never the directory.
// Write needs neither sync, and WriteDurably needs both.
package safefile
