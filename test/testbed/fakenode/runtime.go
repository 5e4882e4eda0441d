package fakenode

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	nrilog "github.com/containerd/nri/pkg/log"
	"k8s.io/klog/v2"
	"tags.cncf.io/container-device-interface/pkg/cdi"
)

// Runtime stands in for a container runtime and its OCI runtime; see [RuntimeKind]. Like
// containerd before 2.3, it reports no CDI devices over NRI.
type Runtime struct {
	stack
	paths   Paths
	devices *cdi.Cache

	lastPID     atomic.Int64
	unsolicited atomic.Int64

	// lifecycle is held for reading by each operation, and for writing to start or stop.
	lifecycle sync.RWMutex
	nri       *adaptation.Adaptation
	relay     *relay

	// running guards the sandboxes and containers, by id, that a plugin is told of when it
	// connects.
	running    sync.Mutex
	sandboxes  map[string]*api.PodSandbox
	containers map[string]*Container
}

func newRuntime(paths Paths, stack stack) (*Runtime, error) {
	devices, err := cdi.NewCache(cdi.WithSpecDirs(paths.CDI), cdi.WithAutoRefresh(false))
	if err != nil {
		return nil, fmt.Errorf("create the CDI cache: %w", err)
	}
	r := &Runtime{paths: paths, stack: stack, devices: devices}
	r.forgetAll()
	return r, nil
}

// Start serves the NRI socket. It undoes Stop.
func (r *Runtime) Start() error {
	r.lifecycle.Lock()
	defer r.lifecycle.Unlock()
	socket := filepath.Join(r.paths.Root, "adaptation.sock")
	noPlugins := filepath.Join(r.paths.Root, "nri-plugins")
	name, version := r.identity()
	nri, err := adaptation.New(name, version, r.synchronize, r.updateUnsolicited,
		adaptation.WithSocketPath(socket), adaptation.WithPluginPath(noPlugins), adaptation.WithPluginConfigPath(noPlugins))
	if err != nil {
		return fmt.Errorf("create the NRI adaptation: %w", err)
	}
	if err := nri.Start(); err != nil {
		return fmt.Errorf("start the NRI adaptation: %w", err)
	}
	if r.relay, err = startRelay(r.paths.NRISocket, socket); err != nil {
		nri.Stop()
		return err
	}
	r.nri = nri
	return nil
}

// Stop drops the NRI socket and its connections. Containers keep running, as
// they do when a real one exits. It does nothing to a stopped runtime.
func (r *Runtime) Stop() {
	r.lifecycle.Lock()
	defer r.lifecycle.Unlock()
	if r.nri != nil {
		r.relay.stop()
		r.nri.Stop()
		r.nri, r.relay = nil, nil
	}
}

// UnsolicitedUpdates counts the container updates that plugins sent unasked.
func (r *Runtime) UnsolicitedUpdates() int64 { return r.unsolicited.Load() }

// operate runs one CRI operation. A plugin that connects meanwhile waits, so it
// sees either the operation's events or its outcome.
func (r *Runtime) operate(operation func(*adaptation.Adaptation) error) error {
	r.lifecycle.RLock()
	defer r.lifecycle.RUnlock()
	if r.nri == nil {
		return errors.New("the container runtime is stopped")
	}
	defer r.nri.BlockPluginSync().Unblock()
	return operation(r.nri)
}

func (r *Runtime) synchronize(ctx context.Context, plugin adaptation.SyncCB) error {
	var sandboxes []*api.PodSandbox
	var containers []*api.Container
	r.withRunning(func() {
		for _, sandbox := range r.sandboxes {
			sandboxes = append(sandboxes, sandbox)
		}
		for _, container := range r.containers {
			containers = append(containers, container.describe(api.ContainerState_CONTAINER_RUNNING))
		}
	})
	updates, err := plugin(ctx, sandboxes, containers)
	if err != nil {
		return err
	}
	return r.updateAll(updates)
}

func (r *Runtime) updateUnsolicited(_ context.Context, updates []*api.ContainerUpdate) ([]*api.ContainerUpdate, error) {
	r.unsolicited.Add(int64(len(updates)))
	return nil, r.updateAll(updates)
}

// updateAll applies plugins' updates, and skips those of unknown containers.
func (r *Runtime) updateAll(updates []*api.ContainerUpdate) error {
	var errs []error
	r.withRunning(func() {
		for _, update := range updates {
			if container, ok := r.containers[update.GetContainerId()]; ok {
				errs = append(errs, r.update(container, update.GetLinux().GetResources()))
			}
		}
	})
	return errors.Join(errs...)
}

func (r *Runtime) withRunning(access func()) {
	r.running.Lock()
	defer r.running.Unlock()
	access()
}

func (r *Runtime) forgetAll() {
	r.withRunning(func() {
		r.sandboxes = map[string]*api.PodSandbox{}
		r.containers = map[string]*Container{}
	})
}

// NRI has one logger for the whole process, which by default is talkative.
func init() { nrilog.Set(nriLogger{}) }

type nriLogger struct{}

func (nriLogger) Debugf(_ context.Context, format string, args ...any) {
	klog.V(6).Infof(format, args...)
}
func (nriLogger) Infof(_ context.Context, format string, args ...any) {
	klog.V(4).Infof(format, args...)
}
func (nriLogger) Warnf(_ context.Context, format string, args ...any) {
	klog.V(2).Infof(format, args...)
}
func (nriLogger) Errorf(_ context.Context, format string, args ...any) {
	klog.V(1).Infof(format, args...)
}
