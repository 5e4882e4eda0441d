package fakenode

import (
	"context"
	"io"
	"net"
	"sync"
)

// relay forwards the connections of one Unix socket to another. NRI's adaptation package
// leaves its plugins connected when it stops, because a real runtime then exits. A test's
// process goes on, so plugins connect through a relay, and stopping the relay disconnects
// them.
type relay struct {
	cancel context.CancelFunc
	active sync.WaitGroup
}

func startRelay(from, to string) (*relay, error) {
	listener, err := net.Listen("unix", from)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &relay{cancel: cancel}
	r.closeWhenDone(ctx, listener)
	r.active.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.forward(ctx, client, to)
		}
	})
	return r, nil
}

// forward copies in both directions until either side hangs up or ctx ends.
func (r *relay) forward(ctx context.Context, client net.Conn, to string) {
	ctx, hangUp := context.WithCancel(ctx)
	r.closeWhenDone(ctx, client)
	server, err := net.Dial("unix", to)
	if err != nil {
		hangUp()
		return
	}
	r.closeWhenDone(ctx, server)
	pipe := func(dst, src net.Conn) {
		defer hangUp()
		_, _ = io.Copy(dst, src) // Both sides learn of a failure from the hang-up.
	}
	r.active.Go(func() { pipe(client, server) })
	r.active.Go(func() { pipe(server, client) })
}

func (r *relay) closeWhenDone(ctx context.Context, socket io.Closer) {
	r.active.Go(func() {
		<-ctx.Done()
		_ = socket.Close() // Nothing is buffered, so nothing can be lost.
	})
}

// stop returns once the socket is gone and every connection is closed.
func (r *relay) stop() {
	r.cancel()
	r.active.Wait()
}
