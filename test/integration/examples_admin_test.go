package integration

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The classes of demo/examples/admin.
const (
	latencyClass    = "latency.example.com"
	throughputClass = "throughput.example.com"
)

// Not parallel, because the example's pod selects no node.
func TestAdminExampleCapsANamespace(t *testing.T) {
	n := startNode(t)
	_, err := shared.Kubectl(t.Context(), "label", "namespace", n.Name, "example.com/numa-caps=true")
	must(t, err)
	n.applyExample(adminExample)
	// The API server learns of the policy, and the quota gets its status, a little later.
	eventually(t, func() error {
		if n.tryClaim(claimOf(request("main", nil))) == nil {
			return errors.New("the policy is not in force")
		}
		return n.tryClaim(claimOf(taking("main", latencyClass, 1, nil)))
	})

	t.Run("the pod gets its class's configuration", func(t *testing.T) {
		app := n.start(n.admit(n.awaitScheduler(adminExample, corev1.ConditionTrue)), "app")
		equal(t, "number of CPUs", app.FirstCPUs.Len(), 2)
		equal(t, "number of CPUs with their siblings", n.coresOf(app.FirstCPUs).Len(), 4)
	})
	t.Run("the policy", n.checkCaps)
	t.Run("the quota limits the devices of a class", func(t *testing.T) {
		must(t, n.tryClaim(claimOf(taking("main", latencyClass, 2, amounts{"cpu": "2"}))))
		refused(t, n.tryClaim(claimOf(taking("main", latencyClass, 3, amounts{"cpu": "2"}))), "exceeded quota", latencyClass)
	})
	t.Run("the quota limits the number of claims", func(t *testing.T) {
		largest := taking("main", throughputClass, 1, amounts{"cpu": "8"})
		for i := range 3 { // the pod has the fourth
			n.createClaim(fmt.Sprint("claim", i), largest)
		}
		refused(t, n.tryClaim(claimOf(largest)), "exceeded quota", "count/resourceclaims")
	})
	t.Run("other namespaces are not capped", func(t *testing.T) {
		claim := &resourceapi.ResourceClaim{
			Name: "trial",
			Spec: resourceapi.ResourceClaimSpec{Devices: claimOf(request("main", amounts{"cpu": "64"}))},
		}
		_, err := shared.Client.ResourceV1().ResourceClaims(metav1.NamespaceDefault).Create(t.Context(), claim, dryRun)
		must(t, err)
	})
}

func (n *node) checkCaps(t *testing.T) {
	type requests = []resourceapi.DeviceRequest
	one := func(a amounts) requests { return requests{taking("main", throughputClass, 1, a)} }
	cpus := func(name string, count int64, each string) resourceapi.DeviceRequest {
		return taking(name, throughputClass, count, amounts{"cpu": each})
	}
	all := cpus("all", 0, "2")
	all.Exactly.AllocationMode = resourceapi.DeviceAllocationModeAll

	const tooManyCPUs = "at most cpu: 8"
	for name, test := range map[string]struct {
		requests requests
		denial   string
	}{
		"admits a claim at every cap":          {one(amounts{"cpu": "8", "memory": "16Gi", "hugepages2Mi": "1Gi"}), ""},
		"admits a claim without requests":      {nil, ""},
		"admits a count within the cap":        {requests{cpus("main", 2, "4")}, ""},
		"admits choices that each fit":         {requests{firstOf(cpus("one", 1, "8"), cpus("two", 2, "4"))}, ""},
		"denies too many CPUs":                 {one(amounts{"cpu": "9"}), tooManyCPUs},
		"denies too much memory":               {one(amounts{"memory": "16385Mi"}), "at most memory: 16Gi"},
		"denies too many hugepages":            {one(amounts{"hugepages2Mi": "1026Mi"}), "at most hugepages2Mi: 1Gi"},
		"multiplies by the count":              {requests{cpus("main", 2, "6")}, tooManyCPUs},
		"adds requests up":                     {requests{cpus("a", 1, "6"), cpus("b", 1, "4")}, tooManyCPUs},
		"charges the largest choice":           {requests{firstOf(cpus("small", 1, "2"), cpus("large", 2, "6"))}, tooManyCPUs},
		"adds choices to other requests":       {requests{cpus("a", 1, "4"), firstOf(cpus("b", 1, "6"))}, tooManyCPUs},
		"rounds up to cores":                   {requests{cpus("main", 5, "1")}, tooManyCPUs},
		"denies all devices":                   {requests{all}, "allocationMode All"},
		"denies all devices as a choice":       {requests{firstOf(cpus("small", 1, "2"), all)}, "allocationMode All"},
		"denies another class":                 {requests{request("main", amounts{"cpu": "2"})}, "use one of the classes"},
		"denies another class as a choice":     {requests{firstOf(cpus("a", 1, "2"), request("b", nil))}, "use one of the classes"},
		"denies a capacity that has no cap":    {one(amounts{"hugepages1Gi": "64Gi"}), "only whole amounts"},
		"denies a capacity with a domain":      {one(amounts{"dra.numa/cpu": "64"}), "only whole amounts"},
		"denies a fraction":                    {one(amounts{"cpu": "100m"}), "only whole amounts"},
		"denies a negative amount":             {requests{cpus("a", 1, "16"), cpus("b", 1, "-10")}, "none negative"},
		"denies a product that would overflow": {requests{cpus("main", 1<<62, "4")}, "overflow"},
	} {
		t.Run(name, func(t *testing.T) {
			devices := claimOf(test.requests...)
			for _, err := range []error{n.tryClaim(devices), n.tryTemplate(devices)} {
				if test.denial == "" {
					must(t, err)
				} else {
					refused(t, err, test.denial)
				}
			}
		})
	}
}

// taking is a request for the same amounts from each of count devices of a class.
func taking(name, class string, count int64, each amounts) resourceapi.DeviceRequest {
	r := request(name, each)
	r.Exactly.DeviceClassName, r.Exactly.Count = class, count
	return r
}

// firstOf is a request for the first of choices that is available.
func firstOf(choices ...resourceapi.DeviceRequest) resourceapi.DeviceRequest {
	r := resourceapi.DeviceRequest{Name: "first"}
	for _, choice := range choices {
		r.FirstAvailable = append(r.FirstAvailable, resourceapi.DeviceSubRequest{
			Name:            choice.Name,
			DeviceClassName: choice.Exactly.DeviceClassName,
			AllocationMode:  choice.Exactly.AllocationMode,
			Count:           choice.Exactly.Count,
			Capacity:        choice.Exactly.Capacity,
		})
	}
	return r
}

// tryClaim returns the API server's verdict on a claim, and stores nothing.
func (n *node) tryClaim(devices resourceapi.DeviceClaim) error {
	_, err := n.cluster.Client.ResourceV1().ResourceClaims(n.Name).Create(n.t.Context(), &resourceapi.ResourceClaim{
		Name: "trial",
		Spec: resourceapi.ResourceClaimSpec{Devices: devices},
	}, dryRun)
	return err
}

// tryTemplate is tryClaim for a template.
func (n *node) tryTemplate(devices resourceapi.DeviceClaim) error {
	_, err := n.cluster.Client.ResourceV1().ResourceClaimTemplates(n.Name).Create(n.t.Context(), &resourceapi.ResourceClaimTemplate{
		Name: "trial",
		Spec: resourceapi.ResourceClaimTemplateSpec{Spec: resourceapi.ResourceClaimSpec{Devices: devices}},
	}, dryRun)
	return err
}
