// Package fakehost gives unit tests a [pinning.Host] in a temporary directory. Its
// cgroups are directories of plain files, named as the cgroupfs driver names them.
// Unlike package fakenode it needs no cluster and starts no process.
package fakehost

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Files holds the contents of cgroup files. A key is a path from /kubepods, such as
// "poda/app/cpuset.cpus" for a file of the container "app" in the pod with UID "a".
type Files map[string]string

// Host is a made-up machine. Its methods fail the test if they cannot do their work.
type Host struct {
	pinning.Host
	// Root holds sys and proc, and RunDir holds the roster.
	Root, RunDir string

	t        *testing.T
	defaults Files
}

// New returns a host with an empty roster and no pods. With partitions, its cgroups have
// the files of a kernel that can make a container a cpuset partition.
func New(t *testing.T, partitions bool) *Host {
	t.Helper()
	h := &Host{Root: t.TempDir(), RunDir: t.TempDir(), t: t, defaults: Files{
		"cgroup.events": "populated 1", "cpuset.cpus": "", "cpuset.mems": "", "memory.max": "max",
		"memory.swap.max": "max", "memory.low": "0", "cgroup.kill": "",
		"cpu.max": "max 100000", "cpu.weight": "100", "cpu.idle": "0",
		"hugetlb.2MB.max": "max", "hugetlb.2MB.rsvd.max": "max",
	}}
	if partitions {
		maps.Copy(h.defaults, Files{"cpuset.cpus.exclusive": "", "cpuset.cpus.partition": "member"})
	}
	h.Host = pinning.Host{Cgroups: cgroup.At(h.Root), Roster: roster.At(h.RunDir)}
	h.Must(h.Roster.Create())
	h.AddCgroup(".")
	return h
}

// Pod returns the cgroup that the pod with this UID has, or would have.
func Pod(uid string) cgroup.Pod { return cgroup.Pod{UID: uid, Path: "/kubepods/pod" + uid} }

// Path returns the place on disk of a cgroup or a file, given its path from /kubepods.
func (h *Host) Path(name string) string { return h.Cgroups.Dir(path.Join("/kubepods", name)) }

// AddCgroup makes a populated cgroup with the kernel's defaults, at a path from /kubepods.
func (h *Host) AddCgroup(name string) {
	h.t.Helper()
	h.Must(os.MkdirAll(h.Path(name), 0o700))
	for file, content := range h.defaults {
		h.Write(Files{path.Join(name, file): content})
	}
	for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
		h.Remove(path.Join(name, file+".effective"))
		h.Must(os.Symlink(file, h.Path(path.Join(name, file+".effective"))))
	}
}

// Override sets files such as cpuset.cpus.effective, which otherwise show what the cgroup asks for.
func (h *Host) Override(files Files) {
	h.t.Helper()
	for name := range files {
		h.Remove(name)
	}
	h.Write(files)
}

// SetOnline lists the machine's online CPUs in its sysfs.
func (h *Host) SetOnline(list string) {
	h.t.Helper()
	dir := filepath.Join(h.Root, "sys/devices/system/cpu")
	h.Must(os.MkdirAll(dir, 0o700))
	h.Must(os.WriteFile(filepath.Join(dir, "online"), []byte(list+"\n"), 0o600))
}

// AddPod makes the cgroups of a pod and its sandbox. Like the kubelet, it allows the pod
// no hugepages.
func (h *Host) AddPod(uid string) cgroup.Pod {
	h.t.Helper()
	name := "pod" + uid
	h.AddCgroup(name)
	h.AddCgroup(name + "/sandbox")
	h.Write(Files{name + "/hugetlb.2MB.max": "0", name + "/hugetlb.2MB.rsvd.max": "0"})
	return Pod(uid)
}

// Start makes the cgroup of a container and, if the container has grants, lists their
// claims as prepared and calls [Host.Admit].
func (h *Host) Start(podUID, name string, grants ...grant.Grant) error {
	h.t.Helper()
	h.AddCgroup("pod" + podUID + "/" + name)
	if len(grants) == 0 {
		return nil
	}
	h.Prepare(grants...)
	return h.Admit(h.t.Context(), Container(podUID, name, grants...))
}

// Prepare lists the claims of the grants as prepared.
func (h *Host) Prepare(grants ...grant.Grant) {
	h.t.Helper()
	for _, claim := range grant.Set(grants).Claims() {
		h.Must(h.Roster.AddClaim(claim.UID, grant.Set(grants).Of(claim.UID)))
	}
}

// Container returns a holder whose cgroup has its name, in the pod default/<podUID>.
func Container(podUID, name string, grants ...grant.Grant) pinning.NewContainer {
	holder := roster.Holder{Name: name, Cgroup: name, Grants: grants}
	return pinning.NewContainer{Pod: Pod(podUID), Namespace: "default", PodName: podUID, Holder: holder}
}

// Grant returns the grant of the only request of the claim default/<claim>.
func Grant(claim string, resources grant.Resources) grant.Grant {
	ref := grant.ClaimRef{UID: claim, Namespace: "default", Name: claim}
	return grant.Grant{Claim: ref, Request: "main", Resources: resources}
}

// Stop marks cgroups, given by their paths from /kubepods, as having no process.
func (h *Host) Stop(names ...string) {
	h.t.Helper()
	for _, name := range names {
		h.Write(Files{name + "/cgroup.events": "populated 0"})
	}
}

// Remove removes a cgroup or a file, given its path from /kubepods.
func (h *Host) Remove(name string) {
	h.t.Helper()
	h.Must(os.RemoveAll(h.Path(name)))
}

// Write sets files, as the kubelet or the runtime might.
func (h *Host) Write(files Files) {
	h.t.Helper()
	for name, content := range files {
		h.Must(os.WriteFile(h.Path(name), []byte(content+"\n"), 0o600))
	}
}

// Expect reports each of the files whose content differs.
func (h *Host) Expect(files Files) {
	h.t.Helper()
	for name, want := range files {
		data, err := os.ReadFile(h.Path(name))
		if got := strings.TrimSpace(string(data)); err != nil || got != want {
			h.t.Errorf("%s holds %q (error %v), want %q", name, got, err, want)
		}
	}
}

// DamageEntry makes a pod's entry in the roster unreadable.
func (h *Host) DamageEntry(podUID string) {
	h.t.Helper()
	h.Must(os.WriteFile(filepath.Join(h.RunDir, "pods", podUID+".json"), []byte("{"), 0o600))
}

// Must ends the test if err is not nil.
func (h *Host) Must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// ExpectError ends the test unless err contains want. An empty want stands for no error.
func (h *Host) ExpectError(err error, want string) {
	h.t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		h.t.Fatalf("got error %v, want %q", err, want)
	}
}
