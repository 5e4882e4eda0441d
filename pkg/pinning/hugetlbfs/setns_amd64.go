package hugetlbfs

// sysSetns is the number of the system call setns, which package syscall lacks on amd64.
const sysSetns = 308
