package main

import (
	"context"
	"io"
	"net"
	"sync"
	"time"
)

// stopwatch stands between the daemon and the NRI socket, and adds up the time
// from each of the runtime's requests to its answer. That leaves out the made-up
// runtime's own work. It is right only while requests do not overlap.
type stopwatch struct {
	mu    sync.Mutex
	asked time.Time // zero while no answer is due
	total time.Duration
}

// startStopwatch forwards one connection to socket to the runtime's socket.
func startStopwatch(ctx context.Context, socket, runtimeSocket string) (*stopwatch, error) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s := &stopwatch{}
	// The daemon reports a failure here, by not being ready.
	go func() {
		daemon, err := listener.Accept()
		if err != nil {
			return
		}
		defer daemon.Close()
		runtime, err := net.Dial("unix", runtimeSocket)
		if err != nil {
			return
		}
		defer runtime.Close()
		go func() { _, _ = io.Copy(io.MultiWriter(tap(s.request), daemon), runtime) }()
		_, _ = io.Copy(io.MultiWriter(tap(s.answer), runtime), daemon)
	}()
	return s, nil
}

// lap returns the total since the last lap.
func (s *stopwatch) lap() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	total := s.total
	s.total = 0
	return total
}

func (s *stopwatch) request() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked.IsZero() {
		s.asked = time.Now()
	}
}

func (s *stopwatch) answer() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.asked.IsZero() {
		s.total += time.Since(s.asked)
		s.asked = time.Time{}
	}
}

// tap is a writer that only tells of each write.
type tap func()

func (t tap) Write(data []byte) (int, error) {
	t()
	return len(data), nil
}
