package quiet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/quiet/plan"
)

// balancerDir holds a socket for each irqbalance process. systemd makes the directory anew whenever irqbalance
// restarts, which a volume would not follow. So the daemon goes through the root of the host's first process.
const balancerDir = "/proc/1/root/run/irqbalance"

const (
	// balancerTimeout outlasts irqbalance's default interval of 10 seconds. Once it has taken over new bans, irqbalance
	// answers nothing for an interval, and then places all interrupts. A sync that did not wait would be undone by that.
	balancerTimeout = 15 * time.Second
	// maxReply is far more than irqbalance's answer to "setup", which has a few words for each banned interrupt.
	maxReply = 1 << 20
)

// balancers returns the banned CPUs of each running irqbalance. The name of a socket has the id of its process, so a
// restarted irqbalance, which has forgotten what it was told, is a new setting.
func (h host) balancers(ctx context.Context) (settings []plan.Setting) {
	entries, err := os.ReadDir(h.path(balancerDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return []plan.Setting{{Kind: plan.Bans, Path: balancerDir, Err: fmt.Errorf("look for irqbalance: %w", err)}}
	}
	for _, entry := range entries {
		if entry.Type() != fs.ModeSocket {
			continue
		}
		s := plan.Setting{Kind: plan.Bans, Path: path.Join(balancerDir, entry.Name())}
		banned, err := h.banned(ctx, s.Path)
		if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
			continue // The process has ended.
		}
		if s.Value = banned.String(); err != nil {
			s.Err = fmt.Errorf("ask irqbalance for its banned CPUs: %w", err)
		}
		settings = append(settings, s)
	}
	return settings
}

func (h host) banned(ctx context.Context, socket string) (mask.Set, error) {
	reply, err := h.tell(ctx, socket, "setup")
	if err != nil {
		return mask.Set{}, err
	}
	_, hex, _ := strings.Cut(reply, "BANNED ")
	return mask.ParseHex(strings.TrimSpace(hex))
}

// ban replaces irqbalance's banned CPUs. irqbalance takes the list over before it next moves an interrupt.
func (h host) ban(ctx context.Context, socket, list string) error {
	// irqbalance copies the list without a terminating zero, and then reads up to the first blank.
	_, err := h.tell(ctx, socket, "settings cpus "+cmp.Or(list, "NULL")+" ")
	return err
}

// tell sends irqbalance one command, and returns what it answers until it closes the connection.
func (h host) tell(ctx context.Context, socket, command string) (string, error) {
	conn, err := (&net.Dialer{Timeout: balancerTimeout}).DialContext(ctx, "unix", h.path(socket))
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := conn.SetDeadline(time.Now().Add(balancerTimeout)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, command); err != nil {
		return "", err
	}
	reply, err := io.ReadAll(io.LimitReader(conn, maxReply))
	return string(reply), err
}
