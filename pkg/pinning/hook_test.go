package pinning_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// hookCall is what the runtime presents to one run of the hook.
type hookCall struct {
	args  []string
	stdin string
	spec  oci.Spec
	// procCgroup is the content of /proc/PID/cgroup for the container's process.
	procCgroup string
	// procStatus is the content of its /proc/PID/status, once the hook has written the cgroups.
	procStatus string
}

// runHook runs the first hook of a container with the grants cpus23 and memory, whose cgroup is
// poda/4f2a, once change has altered the call.
func (h host) runHook(change func(*hookCall)) error {
	h.AddCgroup("poda/4f2a")
	h.Prepare(cpus23, memory)
	hooks := []oci.Hook{{Path: "/bin/another-hook"}}
	for _, g := range []grant.Grant{cpus23, memory} {
		args, err := grant.Input{RunDir: h.RunDir, Grant: g}.Args()
		h.Must(err)
		hooks = append(hooks, oci.Hook{Path: "/bin/" + grant.HookName, Args: args})
	}
	call := hookCall{
		args: hooks[1].Args, stdin: fmt.Sprintf(`{"pid":7,"bundle":%q}`, h.Root),
		spec: oci.Spec{Hooks: &oci.Hooks{CreateRuntime: hooks}}, procCgroup: "0::/kubepods/poda/4f2a\n",
		procStatus: "Name:\trunc:[2:INIT]\nCpus_allowed:\t0c\nCpus_allowed_list:\t2-3\nMems_allowed_list:\t1\n",
	}
	change(&call)
	spec, err := json.Marshal(call.spec)
	h.Must(err)
	h.Must(os.WriteFile(filepath.Join(h.Root, "config.json"), spec, 0o600))
	h.Must(os.MkdirAll(filepath.Join(h.Root, "proc/7"), 0o700))
	h.Must(os.WriteFile(filepath.Join(h.Root, "proc/7/cgroup"), []byte(call.procCgroup), 0o600))
	h.Must(os.WriteFile(filepath.Join(h.Root, "proc/7/status"), []byte(call.procStatus), 0o600))
	return pinning.RunHook(h.t.Context(), h.Root, call.args, strings.NewReader(call.stdin))
}

func TestTheFirstRunOfTheHookAppliesAllGrants(t *testing.T) {
	for _, tc := range []struct {
		name        string
		annotations map[string]string
		want        string
		unadjusted  bool
	}{{
		name: "with containerd's names, and adjusted by NRI",
		annotations: map[string]string{
			"io.kubernetes.cri.sandbox-namespace": "db", "io.kubernetes.cri.sandbox-name": "db-0",
			"io.kubernetes.cri.container-name": "app", roster.AdjustedAnnotation: "true",
		},
		want: "db/db-0/app",
	}, {
		name: "with CRI-O's names",
		annotations: map[string]string{
			"io.kubernetes.pod.namespace": "db", "io.kubernetes.pod.name": "db-0", "io.kubernetes.container.name": "app",
		},
		want: "db/db-0/app", unadjusted: true,
	}, {
		name: "with the UID and the cgroup in place of missing names",
		want: "/a/4f2a", unadjusted: true,
	}} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withoutPartitions)
			h.Must(h.runHook(func(c *hookCall) { c.spec.Annotations = tc.annotations }))
			h.Expect(files{"poda/4f2a/cpuset.cpus": "2-3", "poda/4f2a/cpuset.mems": "1", "podb/cpuset.cpus": "0-1,6-7"})
			entry := h.sync("a").Entry
			holder := entry.Holders[0]
			if got := entry.Namespace + "/" + entry.Name + "/" + holder.Name; got != tc.want || holder.Unadjusted != tc.unadjusted {
				t.Errorf("registered %s, unadjusted %t; want %s, %t", got, holder.Unadjusted, tc.want, tc.unadjusted)
			}
		})
	}
}

func TestTheHookAppliesItsOwnGrantIfTheSpecListsNoHooks(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.Must(h.runHook(func(c *hookCall) { c.spec.Hooks = nil }))
	h.Expect(files{"poda/4f2a/cpuset.cpus": "2-3", "poda/4f2a/cpuset.mems": ""})
}

func TestTheHookRefuses(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(*hookCall)
		want   string
	}{
		{"a call without arguments", func(c *hookCall) { c.args = c.args[:1] }, "only the container runtime runs this program"},
		{"an empty standard input", func(c *hookCall) { c.stdin = "" }, "read the OCI state"},
		{"a bundle without a spec", func(c *hookCall) { c.stdin = strings.Replace(c.stdin, `"}`, `/proc"}`, 1) }, "read the OCI spec"},
		{"another request's hook of a later release", func(c *hookCall) { c.spec.Hooks.CreateRuntime[2].Args[1] = `{"version":99}` }, "newer release"},
		{"a process under cgroup v1", func(c *hookCall) { c.procCgroup = "3:cpuset:/kubepods/poda/4f2a\n" }, "names no cgroup v2 group"},
		{"a process outside the pods", func(c *hookCall) { c.procCgroup = "0::/system.slice/x.scope\n" }, "is not that of a pod's container"},
		{"a process in a cgroup that the driver does not manage", func(c *hookCall) { c.procCgroup = "0::/kubepods/poda/4f2a/x\n" }, "run.oci.systemd.subgroup"},
		{"a process in the pod's own cgroup", func(c *hookCall) { c.procCgroup = "0::/kubepods/poda\n" }, "is not that of a pod's container"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withoutPartitions)
			h.ExpectError(h.runHook(tc.change), tc.want)
			h.expectEntries()
		})
	}
}

func TestTheHookReadsBackTheProcess(t *testing.T) {
	for _, tc := range []struct{ name, status, want string }{
		{"an inherited affinity", "Cpus_allowed_list:\t3\nMems_allowed_list:\t1\n", `has CPUs "3" in place of "2-3", although its cgroup has them`},
		{"other memory", "Cpus_allowed_list:\t2-3\nMems_allowed_list:\t0-1\n", `NUMA nodes "0-1" in place of "1"`},
		{"a status that cannot tell", "Cpus_allowed_list:\t2-3\n", "has no Mems_allowed_list"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := newHost(t, withoutPartitions)
			h.ExpectError(h.runHook(func(c *hookCall) { c.procStatus = tc.status }), tc.want)
			for _, claim := range []string{"cpus23", "memory"} {
				if refusal, err := h.Roster.Refusal(claim); err != nil || refusal == nil || !strings.Contains(refusal.Message, tc.want) {
					t.Errorf("claim %s has the refusal %+v (error %v)", claim, refusal, err)
				}
			}
			h.Must(h.runHook(func(*hookCall) {}))
			if refusals, err := h.Roster.Refusals(); err != nil || len(refusals) > 0 {
				t.Errorf("after a start the refusals are %v (error %v)", refusals, err)
			}
		})
	}
}

func TestTheHookNamesTheCgroupThatTookCPUsFromTheProcess(t *testing.T) {
	h := newHost(t, withoutPartitions)
	h.SetOnline("0-7")
	h.Write(files{"cpuset.cpus": "0-2,4-7"})
	err := h.runHook(func(c *hookCall) { c.procStatus = "Cpus_allowed_list:\t2\nMems_allowed_list:\t1\n" })
	h.ExpectError(err, `the process of container "4f2a" has CPUs "2" in place of "2-3", because CPUs 3 are outside the cpuset of cgroup /kubepods`)
}

func TestTheHookNotesThatTheRuntimeDroppedTheMemoryPolicy(t *testing.T) {
	interleaved := memory
	interleaved.Interleave = true
	for _, policy := range []*oci.LinuxMemoryPolicy{nil, {Mode: oci.MpolInterleave, Nodes: "1"}} {
		h := newHost(t, withoutPartitions)
		h.Must(h.runHook(func(c *hookCall) {
			h.Prepare(interleaved)
			args, err := grant.Input{RunDir: h.RunDir, Grant: interleaved}.Args()
			h.Must(err)
			c.spec.Hooks.CreateRuntime[2].Args, c.spec.Linux = args, &oci.Linux{MemoryPolicy: policy}
		}))
		if got := h.sync("a").Entry.Holders[0].NoMemoryPolicy; got != (policy == nil) {
			t.Errorf("with the policy %v, NoMemoryPolicy is %t", policy, got)
		}
	}
}
