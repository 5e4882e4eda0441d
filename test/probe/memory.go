package main

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dranuma/dranuma/test/probe/report"
)

const readWrite = unix.PROT_READ | unix.PROT_WRITE

// mmapError is a refusal by mmap, which is a result and not a failure.
type mmapError struct{ unix.Errno }

func mmap(fd, size, flags int) ([]byte, error) {
	memory, err := unix.Mmap(fd, 0, size, readWrite, flags)
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return nil, mmapError{errno}
	}
	return memory, err
}

// mapMemory maps shared memory, which the kernel never merges with a
// neighbour, so that it has a line of its own in numa_maps.
func mapMemory(size int) ([]byte, error) {
	return mmap(-1, size, unix.MAP_SHARED|unix.MAP_ANONYMOUS)
}

func mapAnonymousHugepages(size int) ([]byte, error) {
	// The flags carry the binary logarithm of the page size.
	pageSize := bits.TrailingZeros(uint(*pageMiB<<20)) << unix.MAP_HUGE_SHIFT
	return mmap(-1, size, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_HUGETLB|pageSize)
}

func mapFileHugepages(size int) ([]byte, error) {
	file, err := os.CreateTemp(*hugetlbfs, "probe-")
	if err != nil {
		return nil, err
	}
	memory, err := mmap(int(file.Fd()), size, unix.MAP_SHARED)
	return memory, errors.Join(err, file.Close(), os.Remove(file.Name()))
}

// measure maps mib MiB, touches them, notes where they lie and unmaps them.
func measure(result *report.Mapping, mib int, mapper func(size int) ([]byte, error)) error {
	if mib == 0 {
		return nil
	}
	memory, err := mapper(mib << 20)
	if refusal, ok := errors.AsType[mmapError](err); ok {
		result.Errno = unix.ErrnoName(refusal.Errno)
		return nil
	}
	if err != nil {
		return err
	}
	touch(memory)
	*result, err = locate(memory)
	return errors.Join(err, unix.Munmap(memory))
}

// hold touches mib MiB of anonymous hugepages again and again. It returns only if it cannot map them.
func hold(mib int) error {
	memory, err := mapAnonymousHugepages(mib << 20)
	for ; err == nil; time.Sleep(time.Second) {
		touch(memory)
	}
	return err
}

func touch(memory []byte) {
	for i := 0; i < len(memory); i += os.Getpagesize() {
		memory[i] = 1
	}
}

func locate(memory []byte) (report.Mapping, error) {
	maps, err := os.ReadFile("/proc/self/numa_maps")
	if err != nil {
		return report.Mapping{}, err
	}
	address := strings.TrimPrefix(fmt.Sprintf("%p ", memory), "0x")
	for line := range strings.Lines(string(maps)) {
		if strings.HasPrefix(line, address) {
			return parseMapping(line), nil
		}
	}
	return report.Mapping{}, fmt.Errorf("numa_maps has no mapping at %p", memory)
}

// parseMapping reads a line such as "7f00 default huge N1=32 kernelpagesize_kB=2048".
func parseMapping(line string) report.Mapping {
	mapping := report.Mapping{PagesByNode: map[int]int{}}
	for field := range strings.FieldsSeq(line) {
		var node, value int
		if _, err := fmt.Sscanf(field, "N%d=%d", &node, &value); err == nil {
			mapping.PagesByNode[node] = value
		} else if _, err := fmt.Sscanf(field, "kernelpagesize_kB=%d", &value); err == nil {
			mapping.PageKiB = value
		}
	}
	return mapping
}
