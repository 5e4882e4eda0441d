package fakenode

import (
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// Irqbalance answers on irqbalance's socket, and moves no interrupt.
type Irqbalance struct {
	net.Listener

	mu     sync.Mutex
	banned mask.Set
	// answers is how many more commands are answered, and silent has the connections of the later ones.
	answers int
	silent  []net.Conn
}

// StartIrqbalance starts an irqbalance with the given process id, whose configuration bans the given CPUs. The caller
// closes it.
func (n *Node) StartIrqbalance(pid int, configured mask.Set) (*Irqbalance, error) {
	dir := filepath.Join(n.Paths.Root, "proc/1/root/run/irqbalance")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", filepath.Join(dir, fmt.Sprintf("irqbalance%d.sock", pid)))
	if err != nil {
		return nil, err
	}
	b := &Irqbalance{Listener: listener, banned: configured, answers: math.MaxInt}
	go func() {
		for conn, err := b.Accept(); err == nil; conn, err = b.Accept() {
			b.answer(conn, configured)
		}
	}()
	return b, nil
}

func (b *Irqbalance) answer(conn net.Conn, configured mask.Set) {
	command := make([]byte, 500)
	length, _ := conn.Read(command)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.answers--; b.answers < 0 {
		b.silent = append(b.silent, conn)
		return
	}
	defer func() { _ = conn.Close() }()
	list, isSetting := strings.CutPrefix(string(command[:length]), "settings cpus ")
	switch {
	case isSetting && strings.HasPrefix(list, "NULL"):
		b.banned = configured
	case isSetting:
		b.banned = mask.MustParse(list)
	default:
		_, _ = fmt.Fprintf(conn, "SLEEP 10 BANNED %08s", b.banned.Hex()) // The daemon may have been killed.
	}
}

// FallSilentAfter makes irqbalance leave every command unanswered, after the given number of further ones.
func (b *Irqbalance) FallSilentAfter(answers int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answers = answers
}

// Unanswered returns how many commands have got no answer.
func (b *Irqbalance) Unanswered() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.silent)
}

// Banned returns the CPUs that are banned now.
func (b *Irqbalance) Banned() mask.Set {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.banned
}
