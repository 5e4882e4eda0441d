package fakenode

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	healthpb "k8s.io/kubelet/pkg/apis/dra-health/v1"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
	registerapi "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// Kubelet stands in for the kubelet: it calls one DRA plugin, and the [Runtime].
type Kubelet struct {
	client  kubernetes.Interface
	paths   Paths
	driver  CgroupDriver
	cgroups *cgroupTree
	runtime *Runtime

	mu     sync.Mutex
	plugin *grpc.ClientConn
	// claims holds the prepared claims that admitted pods use.
	claims map[types.UID]*claimUse
}

// Prepared is the plugin's answer for one claim: its devices or an error.
type Prepared struct {
	Devices []*drapb.Device
	Err     error
}

// boot makes the cgroups that the kubelet makes when it starts on a fresh node.
func (k *Kubelet) boot() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.claims = map[types.UID]*claimUse{}
	root := k.cgroups.root()
	return errors.Join(
		k.driver.cgroup(root, "kubepods").createPopulated(cgroupFiles{"cpuset.cpus": k.cgroups.machine.CPUs.String()}),
		k.driver.cgroup(root, "kubepods", "burstable").createPopulated(nil),
		k.driver.cgroup(root, "kubepods", "besteffort").createPopulated(nil),
	)
}

// Register makes one attempt to register the plugin whose socket is in the
// registrar directory, in place of any earlier one.
func (k *Kubelet) Register(ctx context.Context) (err error) {
	sockets, err := filepath.Glob(filepath.Join(k.paths.Registrar, "*.sock"))
	if err != nil {
		return err
	}
	if len(sockets) != 1 {
		return fmt.Errorf("register: want one socket in %s, have %q", k.paths.Registrar, sockets)
	}
	conn, err := dial(sockets[0])
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, conn.Close()) }()
	registration := registerapi.NewRegistrationClient(conn)
	info, err := registration.GetInfo(ctx, &registerapi.InfoRequest{})
	if err != nil {
		return fmt.Errorf("register: %w", err)
	}
	if info.Type != registerapi.DRAPlugin || !slices.Contains(info.SupportedVersions, drapb.DRAPluginService) {
		return fmt.Errorf("register: not a DRA v1 plugin: %v", info)
	}
	plugin, err := dial(info.Endpoint)
	if err != nil {
		return err
	}
	if err := k.replacePlugin(plugin); err != nil {
		return err
	}
	_, err = registration.NotifyRegistrationStatus(ctx, &registerapi.RegistrationStatus{PluginRegistered: true})
	return err
}

// Prepare makes one NodePrepareResources call for all of claims, even those that are
// prepared already. The answers are in the order of claims.
func (k *Kubelet) Prepare(ctx context.Context, claims ...*resourceapi.ResourceClaim) ([]Prepared, error) {
	plugin, err := k.connection()
	if err != nil {
		return nil, err
	}
	response, err := drapb.NewDRAPluginClient(plugin).NodePrepareResources(ctx, &drapb.NodePrepareResourcesRequest{Claims: references(claims)})
	if err != nil {
		return nil, err
	}
	answers := make([]Prepared, len(claims))
	for i, claim := range claims {
		answer, ok := response.Claims[string(claim.UID)]
		answers[i] = Prepared{Devices: answer.GetDevices(), Err: claimError("prepare", claim, ok, answer.GetError())}
	}
	return answers, nil
}

// Unprepare makes one NodeUnprepareResources call, and joins the claims' errors.
func (k *Kubelet) Unprepare(ctx context.Context, claims ...*resourceapi.ResourceClaim) error {
	plugin, err := k.connection()
	if err != nil {
		return err
	}
	response, err := drapb.NewDRAPluginClient(plugin).NodeUnprepareResources(ctx, &drapb.NodeUnprepareResourcesRequest{Claims: references(claims)})
	if err != nil {
		return err
	}
	var errs []error
	for _, claim := range claims {
		answer, ok := response.Claims[string(claim.UID)]
		errs = append(errs, claimError("unprepare", claim, ok, answer.GetError()))
	}
	return errors.Join(errs...)
}

// Health opens the plugin's health stream, which lasts until ctx ends.
func (k *Kubelet) Health(ctx context.Context) (healthpb.DRAResourceHealth_NodeWatchResourcesClient, error) {
	plugin, err := k.connection()
	if err != nil {
		return nil, err
	}
	return healthpb.NewDRAResourceHealthClient(plugin).NodeWatchResources(ctx, &healthpb.NodeWatchResourcesRequest{})
}

func (k *Kubelet) connection() (*grpc.ClientConn, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.plugin == nil {
		return nil, errors.New("no DRA plugin is registered")
	}
	return k.plugin, nil
}

// replacePlugin closes the connection to the previous plugin. plugin may be nil.
func (k *Kubelet) replacePlugin(plugin *grpc.ClientConn) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	previous := k.plugin
	k.plugin = plugin
	if previous == nil {
		return nil
	}
	return previous.Close()
}

func dial(socket string) (*grpc.ClientConn, error) {
	return grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
}

func references(claims []*resourceapi.ResourceClaim) []*drapb.Claim {
	refs := make([]*drapb.Claim, len(claims))
	for i, claim := range claims {
		refs[i] = &drapb.Claim{Namespace: claim.Namespace, Name: claim.Name, Uid: string(claim.UID)}
	}
	return refs
}

func claimError(operation string, claim *resourceapi.ResourceClaim, answered bool, message string) error {
	switch {
	case !answered:
		return fmt.Errorf("%s claim %s: the plugin gave no answer", operation, claim.Name)
	case message != "":
		return fmt.Errorf("%s claim %s: %s", operation, claim.Name, message)
	default:
		return nil
	}
}
