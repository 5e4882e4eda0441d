package crash

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	workers = 16
	// minClaims are each prepared, most of them twice, and unprepared.
	minClaims = 500
	// plainKills come on top of one during each fault.
	plainKills = 15
	// meanGap is the number of successful calls between two blows.
	meanGap = 40
)

// blow is a fault, a kill, or a kill during a fault.
type blow struct {
	fault *fault
	kill  bool
}

func TestNoPlacementIsLostMovedOrLeakedThroughKillsAndWriteErrors(t *testing.T) {
	cluster, node := newNode(t)
	faults := faultsOf(t, node)
	t.Cleanup(func() { must(t, node.Close()) })
	must(t, node.StartDaemon(t.Context()))
	l := &load{client: cluster.Client, node: node, witness: &witness{placements: map[types.UID]mask.Set{}}}
	ordinary, err := l.runOrdinary(t.Context())
	must(t, err)
	var holders [2]holder
	for i := range holders {
		holders[i], err = l.admitHolder(t.Context(), i)
		must(t, err)
	}

	var over atomic.Bool
	group, ctx := errgroup.WithContext(t.Context())
	repeat := func(step func() error) {
		group.Go(func() (err error) {
			for err == nil && (!over.Load() || l.witness.count().finished < minClaims) {
				err = errors.Join(ctx.Err(), step())
			}
			return err
		})
	}
	for i := range workers {
		random := rand.New(rand.NewPCG(*seed, uint64(i)))
		repeat(func() error { return l.cycle(ctx, random, i%2) })
	}
	for _, h := range holders {
		repeat(func() error { return h.restart(ctx) })
	}
	s := &storm{node: node, witness: l.witness, random: rand.New(rand.NewPCG(*seed, workers))}
	group.Go(func() error {
		defer over.Store(true)
		return s.rage(ctx, faults)
	})
	err = group.Wait()
	checkLog(t, node)
	must(t, err)

	count := l.witness.count()
	t.Logf("%d claims; %d calls succeeded, %d were refused and %d cut off; %d kills, %d of them in mid-call; %d faults struck twice each",
		count.finished, count.succeeded, count.refused, count.cutOff, s.kills, s.killsInCall, len(faults))
	if s.killsInCall == 0 {
		t.Error("no kill came in the middle of a call")
	}
	for _, h := range holders {
		must(t, h.Terminate(t.Context()))
	}
	// The daemon is not restarted first, which could hide a leak in its memory.
	must(t, retry(t.Context(), 100*time.Millisecond, func() error { return allUnclaimed(node, ordinary) }))
	if report, err := node.Daemon.Doctor(); err != nil {
		t.Errorf("%v\n%s", err, report)
	}
	node.Daemon.Stop()
	must(t, node.Daemon.Wait())
	checkLog(t, node)
	if left := leftovers(t, node.Paths); len(left) > 0 {
		t.Errorf("with no claim prepared, there are still:\n%s", strings.Join(left, "\n"))
	}
}

// storm deals the blows.
type storm struct {
	node    *fakenode.Node
	witness *witness
	random  *rand.Rand

	kills, killsInCall int
}

// rage has the daemon live through each fault once, and die during it once.
func (s *storm) rage(ctx context.Context, faults []fault) error {
	blows := slices.Repeat([]blow{{kill: true}}, plainKills)
	for i := range faults {
		blows = append(blows, blow{fault: &faults[i]}, blow{fault: &faults[i], kill: true})
	}
	s.random.Shuffle(len(blows), func(i, j int) { blows[i], blows[j] = blows[j], blows[i] })
	for _, b := range blows {
		due := s.witness.count().succeeded + 1 + s.random.IntN(2*meanGap)
		if err := s.await(ctx, "calls to succeed", func() (bool, error) { return s.witness.count().succeeded >= due, nil }); err != nil {
			return err
		}
		if err := s.deal(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (s *storm) deal(ctx context.Context, b blow) error {
	heal := func() error { return nil }
	if f := b.fault; f != nil {
		heal = f.heal
		s.witness.struck(*f) // Earlier errors do not count.
		if err := s.await(ctx, "a call to meet "+f.name, func() (bool, error) { return s.witness.struck(*f), f.inject() }); err != nil {
			return err
		}
	}
	time.Sleep(time.Duration(s.random.IntN(30_000)) * time.Microsecond)
	if !b.kill {
		return heal()
	}
	before := s.witness.count().cutOff
	s.node.Daemon.Kill()
	if err := s.node.Daemon.Wait(); !strings.Contains(fmt.Sprint(err), syscall.SIGKILL.String()) {
		return errors.Join(errors.New("the daemon had ended before it was killed"), err)
	}
	if err := errors.Join(heal(), s.witness.audit(s.node.Paths.Ledger())); err != nil {
		return err
	}
	err := s.node.StartDaemon(ctx)
	s.kills++
	if s.witness.count().cutOff > before {
		s.killsInCall++
	}
	return err
}

// await polls done, and fails if the daemon ends meanwhile.
func (s *storm) await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-s.node.Daemon.Done():
			return fmt.Errorf("the daemon ended by itself: %w\n%s", s.node.Daemon.Wait(), s.node.Daemon.Tail())
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func checkLog(t *testing.T, node *fakenode.Node) {
	t.Helper()
	log, err := os.ReadFile(node.Paths.Log)
	must(t, err)
	if _, report, found := strings.Cut(string(log), "WARNING: DATA RACE"); found {
		t.Fatalf("the daemon has a data race:%.5000s", report)
	}
}

// allUnclaimed returns nil if the hook and an ordinary pod both have every CPU.
func allUnclaimed(node *fakenode.Node, ordinary *fakenode.Container) error {
	state, rosterErr := roster.At(node.Paths.Run).NodeState()
	cpus, err := ordinary.CPUs()
	if all := node.Machine.CPUs; state.Unclaimed != all || cpus != all {
		err = errors.Join(err, fmt.Errorf("of CPUs %s, the roster has %s as unclaimed, and an ordinary pod runs on %s", all, state.Unclaimed, cpus))
	}
	return errors.Join(rosterErr, err)
}

// leftovers returns the daemon's files but for those of a node without claims.
func leftovers(t *testing.T, paths fakenode.Paths) (left []string) {
	for root, expected := range map[string][]string{
		paths.Plugin(): {".", "bin", "bin/dranuma-hook", "claims", "daemon.lock", "offer.json"},
		paths.CDI:      {"."},
		paths.Run:      {".", "claims", "grants", "lock", "metadata", "node.json", "pods", "queue", "refusals"},
	} {
		must(t, fs.WalkDir(os.DirFS(root), ".", func(name string, _ fs.DirEntry, err error) error {
			if !slices.Contains(expected, name) {
				left = append(left, filepath.Join(root, name))
			}
			return err
		}))
	}
	return left
}
