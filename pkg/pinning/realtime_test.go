package pinning

import "testing"

func TestRealtimeLimitOfTheSpecDecides(t *testing.T) {
	const noProcess = 1<<22 + 1 // above the highest process id
	files, low, high := Rlimit{Type: "RLIMIT_NOFILE", Soft: 1024}, Rlimit{RlimitRealtime, 10}, Rlimit{RlimitRealtime, 50}
	for name, test := range map[string]struct {
		spec []Rlimit
		want bool
	}{
		"the NRI plugin's follows the runtime's default": {[]Rlimit{low, high, files}, true},
		"only the runtime's default":                     {[]Rlimit{files, low}, false},
		"none, and the hook cannot set one":              {[]Rlimit{files}, false},
	} {
		if got := allowRealtime(noProcess, test.spec, 50); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
