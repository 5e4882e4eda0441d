package decode

import (
	"testing"

	"go.yaml.in/yaml/v3"
)

func parseOne(t *testing.T, text string) *yaml.Node {
	t.Helper()
	roots, err := Parse([]byte(text), 1<<10)
	if err != nil || len(roots) != 1 {
		t.Fatalf("got %d documents and error %v", len(roots), err)
	}
	return roots[0].Node
}

func TestJSONEscapesMeanWhatTheyDoInJSON(t *testing.T) {
	for _, test := range []struct{ name, escaped, want string }{
		{"a surrogate pair", `\ud83d\ude00`, "\U0001F600"},
		{"a pair in upper case, among text", `a\uD83D\uDE00\u00e9`, "a\U0001F600é"},
		{"a pair after an escaped backslash", `\\\ud83d\ude00`, "\\\U0001F600"},
		{"text that only looks like a pair", `\\ud83d\\ude00`, `\ud83d\ude00`},
		{"slashes", `\/\\/`, `/\/`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := parseOne(t, "[\t\""+test.escaped+`"]`).Content[0].Value; got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestLeadingCommentsAreWrittenBack(t *testing.T) {
	for _, test := range []struct{ name, text string }{
		{"attached", "# own\na: 1\n"},
		{"detached", "# licence\n\na: 1\n"},
		{"both", "# licence\n\n# own\na: 1\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got, err := yaml.Marshal(parseOne(t, test.text)); err != nil || string(got) != test.text {
				t.Errorf("got %q and error %v, want %q", got, err, test.text)
			}
		})
	}
}
