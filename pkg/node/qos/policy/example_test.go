package policy_test

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/node/qos/policy"
)

// spare is a policy that keeps at least one idle CPU in every pool. It leaves all other decisions to the inner policy.
type spare struct{ inner policy.Policy }

func (p spare) Decide(s policy.Sample) (policy.Decision, policy.Policy) {
	d, next := p.inner.Decide(s)
	for device, pool := range s.Pools {
		d.Sizes[device] = max(d.Sizes[device], min(int(pool.Use)+2, pool.Max))
	}
	return d, spare{inner: next}
}

func ExamplePolicy() {
	var p policy.Policy = spare{inner: policy.Default{}}
	size := 2
	for _, use := range []float64{0.5, 1.5, 2.5, 0.5} {
		var d policy.Decision
		d, p = p.Decide(policy.Sample{Pools: map[string]policy.PoolLoad{"numa0-pool-web": {Floor: 2, Size: size, Max: 8, Use: use}}})
		size = d.Sizes["numa0-pool-web"]
		fmt.Println(size)
	}
	// Output:
	// 2
	// 3
	// 4
	// 2
}
