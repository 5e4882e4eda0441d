package deviceclass

import (
	"regexp"
	"slices"
	"strings"

	resourceapi "k8s.io/api/resource/v1"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// maxDepth limits how many nested parentheses [requires] looks into, which bounds its recursion.
const maxDepth = 32

// tokenPattern matches one token of CEL: a comment, a string of any kind, && or ||, a word, or any other character.
const tokenPattern = `//[^\n]*|(?s:""".*?"""|'''.*?''')|\b[rR]"[^"]*"|\b[rR]'[^']*'|` +
	`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|&&|\|\||\w+|\S`

// requiresDriver reports whether a CEL expression can be true only if device.driver is this driver. It understands &&,
// || and parentheses, and returns false if it cannot tell.
//
// It does not use the real CEL parser. The controller, which needs this function, is the same binary as the daemon, so
// linking the parser would cost memory on every node.
func requiresDriver(expression string) bool {
	if len(expression) > resourceapi.CELSelectorExpressionMaxLength {
		return false
	}
	tokens := regexp.MustCompile(tokenPattern).FindAllString(expression, -1)
	return requires(slices.DeleteFunc(tokens, func(token string) bool { return strings.HasPrefix(token, "//") }), 0)
}

// requires reports whether a part of a CEL expression, given as tokens, can be true only if device.driver is this
// driver. The parameter depth is the number of parentheses that enclose the part.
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
	forms := []string{"device.driver==" + driver, driver + "==device.driver", "device.driverin[" + driver + "]"}
	return slices.Contains(forms, comparison)
}

// split cuts the tokens of a CEL expression at each occurrence of the given operator, such as "&&". It does not cut
// inside brackets.
func split(tokens []string, operator string) (parts [][]string) {
	start := 0
	for i := 0; i < len(tokens); i = closing(tokens, i) + 1 {
		if tokens[i] == operator {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	return append(parts, tokens[start:])
}

// closing returns the index of the bracket that closes tokens[i]. It returns i if tokens[i] is not an opening bracket,
// and len(tokens) if the bracket is never closed.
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
