// Command tool prints the path of each pinned program that it is given, and
// builds those that the cache lacks. NAME@RELEASE, as in kubelet@1.36, picks
// another pinned release.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dranuma/dranuma/test/testbed/programs"
)

func main() {
	for _, arg := range os.Args[1:] {
		name, release, _ := strings.Cut(arg, "@")
		path, err := programs.PathOfRelease(context.Background(), name, release)
		if err != nil {
			fmt.Fprintln(os.Stderr, "tool:", err)
			os.Exit(1)
		}
		fmt.Println(path)
	}
}
