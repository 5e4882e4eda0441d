// Package property tests the driver's first promise: the node can place every claim that the
// scheduler allocates. Each test case is a history, a random sequence of config changes,
// allocations, prepares and releases on a random machine, whose host may take CPUs and give them back.
package property
