package fakenode

import (
	"os"
	"path/filepath"
)

// Paths locates a node's files. All of them are within Root.
type Paths struct {
	// Root is the host's root directory, which holds sys/ and proc/.
	Root       string
	Cgroup     string
	CDI        string
	Run        string
	NRISocket  string
	Kubelet    string
	Registrar  string
	Plugins    string
	Config     string
	Groups     string
	Kubeconfig string
	Log        string
}

// pathsUnder uses short names, because some of the paths hold unix sockets.
func pathsUnder(root string) Paths {
	return Paths{
		Root:       root,
		Cgroup:     filepath.Join(root, "sys/fs/cgroup"),
		CDI:        filepath.Join(root, "cdi"),
		Run:        filepath.Join(root, "run"),
		NRISocket:  filepath.Join(root, "nri.sock"),
		Kubelet:    filepath.Join(root, "kubelet"),
		Registrar:  filepath.Join(root, "kubelet/registry"),
		Plugins:    filepath.Join(root, "kubelet/plugins"),
		Config:     filepath.Join(root, "config.yaml"),
		Groups:     filepath.Join(root, "groups.yaml"),
		Kubeconfig: filepath.Join(root, "kubeconfig"),
		Log:        filepath.Join(root, "dranuma.log"),
	}
}

// Plugin returns the directory of the daemon's durable state.
func (p Paths) Plugin() string { return filepath.Join(p.Plugins, "dra.numa") }

// Ledger returns the directory of the daemon's records of claims.
func (p Paths) Ledger() string { return filepath.Join(p.Plugin(), "claims") }

// Metadata returns the directory of the claims' device metadata.
func (p Paths) Metadata() string { return filepath.Join(p.Run, "metadata") }

// create makes the directories that the chart's pod would find mounted.
func (p Paths) create() error {
	for _, dir := range []string{p.CDI, p.Run, p.Registrar, p.Plugin()} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return nil
}

// writeFile writes a file, and makes its directory if need be.
func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
