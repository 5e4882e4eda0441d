package prepare

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	oci "github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	metadatav1alpha1 "k8s.io/dynamic-resource-allocation/api/metadata/v1alpha1"
	metadatav1beta1 "k8s.io/dynamic-resource-allocation/api/metadata/v1beta1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
	cdicache "tags.cncf.io/container-device-interface/pkg/cdi"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/pkg/node/cdi"
	"github.com/dranuma/dranuma/pkg/node/ledger"
	"github.com/dranuma/dranuma/pkg/node/state"
	"github.com/dranuma/dranuma/pkg/offer"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
	"github.com/dranuma/dranuma/pkg/placement"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPlugin(t *testing.T) *Plugin {
	t.Helper()
	dataDir, err := os.MkdirTemp("", "dranuma") // short enough for a socket
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dataDir)) })
	records, _, err := ledger.Open(t.TempDir())
	must(t, err)
	placer := placement.NewPlacer(synthetic.Spec{Sockets: 2, Cores: 4}.Machine(), &offer.Offer{Devices: []offer.Device{
		{Name: "numa0", Tier: v1alpha1.TierDedicated, CPUs: mask.Range(0, 3), Role: "<edge>"},
		{Name: "numa1", Tier: v1alpha1.TierDedicated, CPUs: mask.Range(4, 7), NUMANode: 1},
	}})
	run := roster.At(t.TempDir())
	return New(Options{
		NodeName: "node", DataDir: dataDir, Ledger: records, State: state.Restore(run, records, placer, true),
		CDI: cdi.Dir{Path: t.TempDir(), HookPath: "/bin/hook"}, Host: pinning.Host{Roster: run},
	})
}

// twoRequests returns a claim and its record. The request "side" has the given CPU.
func twoRequests(uid string, sideCPU int) (*resourceapi.ResourceClaim, *placement.Record) {
	claim := &resourceapi.ResourceClaim{UID: types.UID(uid), Namespace: "ns", Name: "app"}
	claim.Status.Allocation = &resourceapi.AllocationResult{}
	return claim, &placement.Record{UID: uid, Namespace: "ns", Name: "app", Shares: []placement.Share{
		{Request: "main/two", Device: "numa0", CPUs: mask.Of(0, 1), Mems: mask.Of(0)},
		{Request: "main/two", Device: "numa1", CPUs: mask.Of(4), Mems: mask.Of(1)},
		{Request: "side", Device: "numa1", CPUs: mask.Of(sideCPU)},
	}}
}

// upstreamWriter is a plugin that leaves the device metadata of one record to the kubeletplugin package.
type upstreamWriter struct {
	*Plugin
	record *placement.Record
}

func (w upstreamWriter) PrepareResourceClaims(
	context.Context, []*resourceapi.ResourceClaim,
) (map[types.UID]kubeletplugin.PrepareResult, error) {
	devices := w.devices(w.record)
	for i := range devices {
		attributes := map[string]resourceapi.DeviceAttribute{}
		for name, value := range w.attributes(&w.record.Shares[i]) {
			attributes[string(name)] = value
		}
		devices[i].CDIDeviceIDs, devices[i].Metadata = nil, &kubeletplugin.DeviceMetadata{Attributes: attributes}
	}
	return map[types.UID]kubeletplugin.PrepareResult{types.UID(w.record.UID): {Devices: devices}}, nil
}

// writeAsUpstream has the kubeletplugin package write a claim's device metadata, as it does for an earlier release. It
// returns the CDI device IDs that the kubelet gets.
func writeAsUpstream(t *testing.T, p *Plugin, claim *resourceapi.ResourceClaim, record *placement.Record) (ids []string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(claim) // the client reports a failure
	}))
	defer server.Close()
	helper, err := kubeletplugin.Start(t.Context(), upstreamWriter{p, record},
		kubeletplugin.DriverName(v1alpha1.DriverName), kubeletplugin.RegistrationService(false),
		kubeletplugin.KubeClient(kubernetes.NewForConfigOrDie(&rest.Config{Host: server.URL})),
		kubeletplugin.PluginDataDirectoryPath(p.DataDir), kubeletplugin.CDIDirectory(p.CDI.Path),
		kubeletplugin.EnableDeviceMetadata(true,
			[]schema.GroupVersion{metadatav1beta1.SchemeGroupVersion, metadatav1alpha1.SchemeGroupVersion}))
	must(t, err)
	defer helper.Stop()
	conn, err := grpc.NewClient("unix://"+p.DataDir+"/dra.sock", grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer func() { must(t, conn.Close()) }()
	response, err := drapb.NewDRAPluginClient(conn).NodePrepareResources(t.Context(), &drapb.NodePrepareResourcesRequest{
		Claims: []*drapb.Claim{{Uid: record.UID, Namespace: claim.Namespace, Name: claim.Name}},
	})
	must(t, err)
	for _, device := range response.Claims[record.UID].GetDevices() {
		ids = append(ids, device.CdiDeviceIds...)
	}
	return ids
}

// mounted is a file as a container finds it.
type mounted struct {
	Target, Content string
	Options         []string
	Mode            os.FileMode
}

// mount applies CDI devices as the runtime does, and returns the files that they mount, and their sources.
func mount(t *testing.T, p *Plugin, ids []string) (files []mounted, sources []string) {
	t.Helper()
	cache, err := cdicache.NewCache(cdicache.WithSpecDirs(p.CDI.Path), cdicache.WithAutoRefresh(false))
	must(t, err)
	var spec oci.Spec
	_, err = cache.InjectDevices(&spec, ids...)
	must(t, err)
	for _, m := range spec.Mounts {
		content, err := os.ReadFile(m.Source)
		must(t, err)
		info, err := os.Stat(m.Source)
		must(t, err)
		files, sources = append(files, mounted{m.Destination, string(content), m.Options, info.Mode()}), append(sources, m.Source)
	}
	if len(files) != 2 {
		t.Fatalf("devices %q mount %+v, want a file for each of two requests", ids, files)
	}
	return files, sources
}

func TestContainersGetTheDeviceMetadataThatUpstreamWrites(t *testing.T) {
	for name, annotations := range map[string]map[string]string{
		"named claim":           nil,
		"claim from a template": {resourceapi.PodResourceClaimAnnotation: "numa"},
	} {
		t.Run(name, func(t *testing.T) {
			claim, record := twoRequests("1", 5)
			claim.Annotations = annotations
			theirs, ours := newPlugin(t), newPlugin(t)
			wantIDs := writeAsUpstream(t, theirs, claim, record)
			want, _ := mount(t, theirs, wantIDs)

			must(t, ours.writeMetadata(claim, record))
			var ids []string
			for _, device := range ours.devices(record) {
				ids = append(ids, slices.DeleteFunc(device.CDIDeviceIDs, cdi.IsDeviceID)...)
			}
			if !slices.Equal(ids, wantIDs) {
				t.Errorf("the kubelet gets the CDI devices %q, want %q", ids, wantIDs)
			}
			got, _ := mount(t, ours, ids)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("(-upstream +ours):\n%s", diff)
			}
		})
	}
}

func TestDeviceMetadataOfAnEarlierReleaseIsKeptUpToDateAndRemoved(t *testing.T) {
	p := newPlugin(t)
	claim, record := twoRequests("1", 5)
	ids := writeAsUpstream(t, p, claim, record)
	before, sources := mount(t, p, ids)

	must(t, p.writeMetadata(claim, record))
	after, afterSources := mount(t, p, ids)
	if diff := cmp.Diff(before, after) + cmp.Diff(sources, afterSources); diff != "" {
		t.Errorf("preparing again changed the files (-before +after):\n%s", diff)
	}

	must(t, p.CDI.Remove(record.UID))
	must(t, p.writeMetadata(twoRequests("1", 6)))
	moved, _ := mount(t, p, ids)
	before[1].Content = strings.NewReplacer(`"5"`, `"6"`, `"generation": 1`, `"generation": 2`).Replace(before[1].Content)
	if diff := cmp.Diff(before, moved); diff != "" {
		t.Errorf("after a move (-want +got):\n%s", diff)
	}

	must(t, p.CDI.Remove(record.UID))
	must(t, p.removeMetadata(record.ClaimRef))
	for _, pattern := range []string{p.DataDir + "/*/*", p.CDI.Path + "/*", p.Host.Roster.Dir() + "/*/*"} {
		if left, err := filepath.Glob(pattern); err != nil || len(left) > 0 {
			t.Errorf("files %q are left: %v", left, err)
		}
	}
}

func TestClaimsOfOneNameKeepTheirOwnDeviceMetadata(t *testing.T) {
	p := newPlugin(t)
	oldClaim, oldRecord := twoRequests("1", 5)
	oldIDs := writeAsUpstream(t, p, oldClaim, oldRecord)
	_, err := p.Ledger.Add(func(mask.Set, []*placement.Record) (*placement.Record, error) { return oldRecord, nil })
	must(t, err)
	before, _ := mount(t, p, oldIDs)

	claim, record := twoRequests("2", 6)
	must(t, p.writeMetadata(claim, record))
	files, sources := mount(t, p, []string{cdi.MetadataID("2", "main"), cdi.MetadataID("2", "side")})
	if !strings.Contains(files[1].Content, `"uid": "2"`) {
		t.Errorf("the new claim has the file %s", files[1].Content)
	}
	must(t, p.CDI.Remove(record.UID))
	must(t, p.removeMetadata(record.ClaimRef))
	if exists(sources[0]) {
		t.Errorf("%s is left", sources[0])
	}
	if after, _ := mount(t, p, oldIDs); !cmp.Equal(before, after) {
		t.Errorf("the old claim's files changed (-before +after):\n%s", cmp.Diff(before, after))
	}
}
