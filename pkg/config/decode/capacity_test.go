package decode

import "testing"

func TestCapacityGivesTheDriversSpelling(t *testing.T) {
	for name, want := range map[string]string{
		"cpu":                    "cpu",
		"hugepages1Gi":           "hugepages1Gi",
		"cpus":                   "cpu",
		"CPU":                    "cpu",
		"dra.numa/cpu":           "cpu",
		"memroy":                 "memory",
		"hugepages-2Mi":          "hugepages2Mi",
		"hugepages2048Ki":        "hugepages2Mi",
		"hugepages_1GB":          "hugepages1Gi",
		"dra.numa/hugepages-2Mi": "hugepages2Mi",
		"hugepages3Mi":           "",
		"bandwidth":              "",
		"":                       "",
	} {
		if got, ok := Capacity(name); got != want || ok != (want != "") {
			t.Errorf("Capacity(%q) = %q, %t; want %q", name, got, ok, want)
		}
	}
}
