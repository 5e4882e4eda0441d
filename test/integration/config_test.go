package integration

import (
	"slices"
	"testing"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

func TestClaimConfigAppliesToTheRequestsItNames(t *testing.T) {
	t.Parallel()
	const custom = "/dev/hugepages"
	tests := []struct {
		name            string
		requests        []string
		plain, fallback bool
	}{
		{name: "no request means all", plain: true, fallback: true},
		{name: "one request", requests: []string{"plain"}, plain: true},
		{name: "the parent of subrequests", requests: []string{"fallback"}, fallback: true},
		{name: "the chosen subrequest", requests: []string{"fallback/small"}, fallback: true},
		{name: "a subrequest that was passed over", requests: []string{"fallback/huge"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			n := startNode(t)
			n.createClaimFor("app", resourceapi.DeviceClaim{
				Requests: []resourceapi.DeviceRequest{
					request("plain", amounts{"hugepages2Mi": "2Mi"}),
					{Name: "fallback", FirstAvailable: []resourceapi.DeviceSubRequest{
						subrequest("huge", 1, amounts{"hugepages2Mi": "1Ti"}),
						subrequest("small", 1, amounts{"hugepages2Mi": "2Mi"}),
					}},
				},
				Config: []resourceapi.DeviceClaimConfiguration{claimConfig(`"hugepagesMounts": {"2Mi": "`+custom+`"}`, test.requests...)},
			})
			p, plain := n.run(pod("app", container("plain", "app/plain"), container("fallback", "app/fallback")))

			equal(t, "applied to plain", slices.Contains(hugetlbfsMounts(plain), custom), test.plain)
			equal(t, "applied to fallback", slices.Contains(hugetlbfsMounts(n.start(p, "fallback")), custom), test.fallback)
		})
	}
}

func TestNodeConfigFromTheChartReservesCPUs(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	config := renderConfigMap(t, "--set-string", "nodeConfig.reserved.cpus=0-11")["config.yaml"]
	n := newNode(t, shared, fakenode.Options{Config: config}).up()

	equal(t, "published CPUs", n.offered("cpu"), 4)
	_, app := n.runHolder("app", amounts{"cpu": "4"})
	equal(t, "the claim's CPUs", app.FirstCPUs.String(), "12-15")
}
