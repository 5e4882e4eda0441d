// Command agent serves package shell inside the guest.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"

	"github.com/dranuma/dranuma/test/testbed/guest/shell"
)

func main() {
	token, err := os.ReadFile("/etc/testbed/token")
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(fmt.Sprintf(":%d", shell.GuestPort), shell.Handler(string(token))))
}
