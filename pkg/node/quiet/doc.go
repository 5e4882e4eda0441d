// Package quiet applies the parts of a claim's tuning that are settings of the host: the affinity of interrupts,
// irqbalance's banned CPUs, and the resume latency and governor of CPUs. The other parts belong to a container, and so
// to package pinning: the isolated partition and the real-time limit.
//
// A sync reads all those settings, has package plan decide their values from the whole ledger, writes what differs, and
// reads it back. Prepare and unprepare wait for a sync, and a periodic one catches new interrupts and drift.
//
// Before a sync writes anything, it stores the values to restore in the roster. So the next daemon can restore them
// after a crash at any point, and a reboot forgets them together with the settings.
package quiet
