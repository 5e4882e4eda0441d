package deviceclass

import (
	"strings"
	"testing"
)

func TestRequiresDriver(t *testing.T) {
	const ours = `device.driver == "dra.numa"`
	for _, test := range []struct {
		name, expression string
		want             bool
	}{
		{"plain", ours, true},
		{"single quotes, reversed", `'dra.numa'==device.driver`, true},
		{"list of one", `device.driver in ["dra.numa"]`, true},
		{"among conditions", `(a || b) && (` + ours + `) && f(x ? y : z)`, true},
		{"in every alternative", ours + ` && a || b && ` + ours, true},
		{"after a comment", "// it's ours || not\n" + ours, true},
		{"beside a string that looks like code", ours + ` && a == "\") || (" && b == r'\'`, true},
		{"another driver", `device.driver == "gpu.example.com"`, false},
		{"a longer name", `device.driver == "dra.numa.example.com"`, false},
		{"every other driver", `device.driver != "dra.numa"`, false},
		{"negated", `!(` + ours + `)`, false},
		{"compared with false", `(` + ours + `) == (false)`, false},
		{"one of two drivers", `device.driver in ["dra.numa", "gpu.example.com"]`, false},
		{"one alternative", ours + ` && a || b`, false},
		{"condition of a choice", ours + ` && a ? b : c`, false},
		{"in a comment", "true // && " + ours, false},
		{"in a string", `a == '''it's && ` + ours + ` && it's'''`, false},
		{"empty", "", false},
		{"unbalanced", `(` + ours, false},
		{"nested too deeply", strings.Repeat("(", 40) + ours + strings.Repeat(")", 40), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := requiresDriver(test.expression); got != test.want {
				t.Errorf("requiresDriver(%q) = %t, want %t", test.expression, got, test.want)
			}
		})
	}
}
