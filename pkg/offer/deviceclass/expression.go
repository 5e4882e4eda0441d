package deviceclass

import (
	"regexp"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// maxDepth is far more parentheses than anybody writes around a test of the driver.
const maxDepth = 32

// tokenPattern matches a comment, a string, an operator, a word or one character.
const tokenPattern = `//[^\n]*|(?s:""".*?"""|'''.*?''')|\b[rR]"[^"]*"|\b[rR]'[^']*'|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|&&|\|\||\w+|\S`

// requiresDriver reports whether a CEL expression can be true only if
// device.driver is this driver. It follows &&, || and parentheses, and no more:
// a whole CEL parser would cost memory in every node's daemon, which is the same
// program.
func requiresDriver(expression string) bool {
	if len(expression) > resourceapi.CELSelectorExpressionMaxLength {
		return false
	}
	tokens := regexp.MustCompile(tokenPattern).FindAllString(expression, -1)
	return requires(slices.DeleteFunc(tokens, func(token string) bool { return strings.HasPrefix(token, "//") }), 0)
}

func requires(tokens []string, depth int) bool {
	if len(tokens) == 0 || depth > maxDepth || len(split(tokens, "?")) > 1 {
		return false
	}
	if alternatives := split(tokens, "||"); len(alternatives) > 1 {
		return !slices.ContainsFunc(alternatives, func(part []string) bool { return !requires(part, depth) })
	}
	if conditions := split(tokens, "&&"); len(conditions) > 1 {
		return slices.ContainsFunc(conditions, func(part []string) bool { return requires(part, depth) })
	}
	if tokens[0] == "(" && closing(tokens, 0) == len(tokens)-1 {
		return requires(tokens[1:len(tokens)-1], depth+1)
	}
	const driver = `"` + v1alpha1.DriverName + `"`
	comparison := strings.ReplaceAll(strings.Join(tokens, ""), "'", `"`)
	return slices.Contains([]string{"device.driver==" + driver, driver + "==device.driver", "device.driverin[" + driver + "]"}, comparison)
}

// split cuts tokens at each operator that is outside all brackets.
func split(tokens []string, operator string) (parts [][]string) {
	start := 0
	for i := 0; i < len(tokens); i = closing(tokens, i) + 1 {
		if tokens[i] == operator {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

// closing returns the index of the bracket that closes tokens[i]: i itself if
// that opens none, and len(tokens) if it stays open.
func closing(tokens []string, i int) int {
	for open := 0; i < len(tokens); i++ {
		switch tokens[i] {
		case "(", "[", "{":
			open++
		case ")", "]", "}":
			open--
		}
		if open <= 0 {
			break
		}
	}
	return i
}
