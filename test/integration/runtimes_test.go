package integration

import (
	"cmp"
	"os"
	"path"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

var (
	runtimes = []fakenode.RuntimeKind{fakenode.Containerd, fakenode.CRIO}
	// defaultRuntime is that of every node whose test does not choose one.
	defaultRuntime = cmp.Or(fakenode.RuntimeKind(os.Getenv("DRANUMA_RUNTIME")), fakenode.Containerd)
)

// runtimeOf returns the runtime for a test's nodes.
func runtimeOf(t *testing.T) fakenode.RuntimeKind {
	if strings.HasPrefix(t.Name(), "TestOnCRIO/") {
		return fakenode.CRIO
	}
	return defaultRuntime
}

// TestOnCRIO repeats, with CRI-O and crun, the tests that depend most on the runtime. DRANUMA_RUNTIME=crio runs all
// tests that way.
func TestOnCRIO(t *testing.T) {
	t.Parallel()
	if defaultRuntime == fakenode.CRIO {
		t.Skip("every test runs on CRI-O already")
	}
	for _, test := range []func(*testing.T){
		TestClaimHoldsItsResourcesFromPrepareToUnprepare,
		TestEachContainerGetsTheRequestsItNames,
		TestSecondPodIsRefusedUntilTheOwnerIsGone,
		TestResizeKeepsThePlacementAndReportsAMismatch,
		TestContainerWithoutAClaimIsResized,
		TestHugetlbLimitsAreRaisedOnContainerAndPod,
		TestHolderIsPinnedWhileTheDaemonIsDown,
		TestPartitionLastsAsLongAsItsContainer,
		TestSpecialCPUsGoOnlyToClaimsOfTheirClass,
		TestPoolBorrowsUnderLoadAndGivesBack,
		TestReclaimedPodIsIdle,
		TestOverwrittenValuesAreRepairedWithoutThePeriodicPass,
		TestEmptiedRunDirectoryIsRebuiltFromTheContainers,
		TestPodWhoseRosterEntryIsUnreadableCanStillEnd,
		TestHolderWhoseCPUsTheHostWithholdsDoesNotStart,
		TestHolderThatLosesItsCPUsIsReportedUntilTheyReturn,
		TestHolderWhoseHookNeverRanIsRefusedOrPinned,
		TestClaimedMemoryIsNotSwapped,
		TestStartingAndDeletingPodsIsNoDrift,
	} {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(strings.TrimPrefix(path.Ext(name), "."), test)
	}
}
