package integration

import (
	"cmp"
	"os"
	"testing"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

var (
	runtimes = []fakenode.RuntimeKind{fakenode.Containerd, fakenode.CRIO}
	// defaultRuntime is that of every node whose test does not choose one.
	defaultRuntime = cmp.Or(fakenode.RuntimeKind(os.Getenv("DRANUMA_RUNTIME")), fakenode.Containerd)
)

func runtimeOf(*testing.T) fakenode.RuntimeKind { return defaultRuntime }
