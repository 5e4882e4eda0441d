package cli

import (
	"os"
	"strings"
	"testing"
)

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain, größer": "plain, größer",
		"\x1b[2Jgone":   `\x1b[2Jgone`,
		"\u009b2J":      `\u009b2J`,
		"a\r\nb\tc":     "a  b c",
		"\u202eturned":  `\u202eturned`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestColorIsForTerminalsThatWantIt(t *testing.T) {
	pty, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("CI needs a pseudo-terminal: %v", err)
	}
	if err != nil {
		t.Skipf("no pseudo-terminal: %v", err)
	}
	defer pty.Close()
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	if !WantsColor(pty) || WantsColor(&strings.Builder{}) {
		t.Error("want colour on a terminal, and only there")
	}
	t.Setenv("NO_COLOR", "1")
	if WantsColor(pty) {
		t.Error("NO_COLOR is ignored")
	}
}
