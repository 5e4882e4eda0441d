package deviceclass

import (
	"strings"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

const (
	suffix     = "." + v1alpha1.DriverName
	poolSuffix = ".pool" + suffix
	roleSuffix = ".role" + suffix
)

// The names of the DeviceClasses that each select every device of one [v1alpha1.Tier]. The shared tier has a class for
// each CPU pool instead; see [Pool].
const (
	Dedicated  = v1alpha1.DriverName
	L3         = string(v1alpha1.TierL3) + suffix
	Efficiency = string(v1alpha1.TierEfficiency) + suffix
	Isolated   = string(v1alpha1.TierIsolated) + suffix
	FarMemory  = string(v1alpha1.TierFarMemory) + suffix
	Reclaimed  = string(v1alpha1.TierReclaimed) + suffix
)

// Quiet is the name of the DeviceClass that selects the dedicated tier, and has tuning; see [QuietClass].
const Quiet = "quiet" + suffix

// Pool returns the name of the class that selects the devices of a CPU pool.
func Pool(pool string) string { return pool + poolSuffix }

// Role returns the name of the DeviceClass that selects the dedicated-tier devices of the NUMA nodes with the given
// role.
func Role(role string) string { return role + roleSuffix }

// PoolOf returns the name of the CPU pool that a DeviceClass is for, such as "web" for "web.pool.dra.numa". It returns
// false for a class name of any other form.
func PoolOf(class string) (pool string, ok bool) { return strings.CutSuffix(class, poolSuffix) }

// RoleOf returns the name of the role that a DeviceClass is for, such as "db" for "db.role.dra.numa". It returns false
// for a class name of any other form.
func RoleOf(class string) (role string, ok bool) { return strings.CutSuffix(class, roleSuffix) }

// InDomain reports whether a DeviceClass's name is "dra.numa" or ends with ".dra.numa", as the names of all classes
// from [ForConfigs] do. The class need not exist.
func InDomain(class string) bool { return class == Dedicated || strings.HasSuffix(class, suffix) }
