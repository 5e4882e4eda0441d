package preflight

import "testing"

func TestRuntime(t *testing.T) {
	for _, tc := range []struct {
		name, version string
		fit           bool
	}{
		{"containerd", "v1.7.27", false},
		{"containerd", "1.7.24~ds1", false},
		{"containerd", "2.4.2+unknown", true},
		{"containerd", "custom", true},
		{"cri-o", "1.34.0", true},
	} {
		if err := Runtime(tc.name, tc.version); (err == nil) != tc.fit {
			t.Errorf("%s %s: got %v", tc.name, tc.version, err)
		}
	}
}
