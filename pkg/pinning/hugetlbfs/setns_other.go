//go:build !amd64

package hugetlbfs

import "syscall"

const sysSetns = syscall.SYS_SETNS
