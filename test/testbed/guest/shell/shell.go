// Package shell runs shell scripts in the guest, and forwards connections to it,
// over HTTP. It stands in for SSH, whose handshake takes seconds under emulation.
package shell

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"time"

	"github.com/dranuma/dranuma/test/testbed/guest/tunnel"
)

const (
	// GuestPort is where the agent listens in the guest.
	GuestPort = 2222

	scriptParameter = "script"
	tokenHeader     = "Authorization"
	// How long to wait for output from what a script left in the background.
	outputGracePeriod = 5 * time.Second
)

type result struct {
	Stdout  []byte `json:"stdout"`
	Stderr  []byte `json:"stderr"`
	Failure string `json:"failure,omitempty"`
}

// Handler serves the clients that present token.
func Handler(token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get(tokenHeader)), []byte(token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodConnect {
			tunnel.Handler(tunnel.Direct).ServeHTTP(w, r)
			return
		}
		var stdout, stderr strings.Builder
		cmd := exec.CommandContext(r.Context(), "/bin/sh", "-ec", r.URL.Query().Get(scriptParameter))
		cmd.Stdin, cmd.Stdout, cmd.Stderr = r.Body, &stdout, &stderr
		cmd.WaitDelay = outputGracePeriod

		var reply result
		if err := cmd.Run(); err != nil {
			reply.Failure = err.Error()
		}
		reply.Stdout, reply.Stderr = []byte(stdout.String()), []byte(stderr.String())
		_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
	})
}

// Client reaches a Handler.
type Client struct {
	Address string `json:"address"`
	Token   string `json:"token"`
}

// Run runs script with "sh -e" and returns its standard output. An error holds
// its standard error. stdin may be nil.
func (c Client) Run(ctx context.Context, script string, stdin io.Reader) (string, error) {
	reply, err := c.post(ctx, script, stdin)
	if err != nil {
		return "", fmt.Errorf("run %q in the guest: %w", script, err)
	}
	if reply.Failure != "" {
		err = fmt.Errorf("run %q in the guest: %s: %s", script, reply.Failure, reply.Stderr)
	}
	return string(reply.Stdout), err
}

// Dialer returns a way to connect to an address from within the guest.
func (c Client) Dialer() tunnel.Dialer {
	return tunnel.Via(c.Address, http.Header{tokenHeader: {c.Token}})
}

func (c Client) post(ctx context.Context, script string, stdin io.Reader) (result, error) {
	target := url.URL{Scheme: "http", Host: c.Address, RawQuery: url.Values{scriptParameter: {script}}.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), stdin)
	if err != nil {
		return result{}, err
	}
	request.Header.Set(tokenHeader, c.Token)
	request.Close = true // an idle connection would not notice a reboot
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return result{}, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return result{}, fmt.Errorf("the agent answered %s", response.Status)
	}
	var reply result
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}
