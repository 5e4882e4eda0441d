// Package state owns the desired state of the node, which is the daemon's central
// value. The daemon's other parts write to a [Store] or read from it, so that none
// of them needs another for its data.
//
//	Input                      Written by   Restored at start from
//	the offer, as a Placer     inventory    offer.json, the config and sysfs
//	the held CPUs              prepare      the ledger
//	the Adjustment             qos          node.json
//	the Protection             protection   node.json
//	the node agents            nri          node.json
//
// [Inputs.NodeState] is the pure function that turns these inputs into a
// [desired.NodeState]. The store writes that state to the roster's node.json, where
// the hook reads it without the daemon, and then signals its watchers. The
// reconciler is one of them, and moves the running pods.
//
// Because node.json lasts until the next reboot, a restart of the daemon moves no
// pod: pools keep the CPUs that they have borrowed, and reclaimed containers keep
// their rations.
package state
