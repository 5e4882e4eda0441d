package preflight

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRuntime(t *testing.T) {
	for _, tc := range []struct{ name, version, want string }{
		{"containerd", "v1.7.27", "upgrade to containerd 2.0"},
		{"containerd", "1.7.24~ds1", "upgrade to containerd 2.0"},
		{"containerd", "2.4.2+unknown", ""},
		{"containerd", "v2.1.5-k3s1", ""},
		{"containerd", "custom", "reports its version"},
		{"containerd", "", "reports its version"},
		{"v2", "v2.0.0", ""},
		{"cri-o", "1.34.0", ""},
		{"docker", "29.2.0", "use containerd 2.0 or later, or CRI-O"},
		{"", "", "use containerd 2.0 or later, or CRI-O"},
	} {
		t.Run(tc.name+" "+tc.version, func(t *testing.T) { verdict(t, Runtime(tc.name, tc.version), tc.want) })
	}
}

func TestKubeletManagers(t *testing.T) {
	const cpu, memory = "cpu_manager_state", "memory_manager_state"
	for _, tc := range []struct{ name, file, state, want string }{
		{"no state file", "other", "", ""},
		{"off", cpu, `{"policyName":"none"}`, ""},
		{"on", cpu, `{"policyName":"static"}`, "cpuManagerPolicy: static"},
		{"off in the nested form", memory, `{"data":"{\"policyName\":\"None\"}","dataChecksum":1}`, ""},
		{"on in the nested form", cpu, `{"data":"{\"policyName\":\"static\"}"}`, "cpuManagerPolicy: static"},
		{"the nested form decides", memory, `{"policyName":"None","data":"{\"policyName\":\"Static\"}"}`, "memoryManagerPolicy: Static"},
		{"no policy", cpu, `{"checksum":1}`, "names no policy"},
		{"no policy in the nested form", memory, `{"data":"{}"}`, "names no policy"},
		{"a damaged nested form", cpu, `{"policyName":"none","data":"{"}`, "unexpected end"},
		{"an empty file", cpu, "", "unexpected end"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			root := t.TempDir()
			if err := os.WriteFile(filepath.Join(root, tc.file), []byte(tc.state), 0o600); err != nil {
				t.Fatal(err)
			}
			verdict(t, KubeletManagers(root), tc.want)
		})
	}
	t.Run("no kubelet directory", func(t *testing.T) {
		verdict(t, KubeletManagers(filepath.Join(t.TempDir(), "missing")), "--kubelet-root")
	})
}
