// Package property tests the driver's first promise, that the scheduler's yes is
// final, over random machines, configurations and histories.
package property
