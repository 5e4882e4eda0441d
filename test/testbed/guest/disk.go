package guest

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"text/template"

	"github.com/dranuma/dranuma/test/testbed/controlplane"
	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

// diskFile holds a run's programs and configuration.
const diskFile = "testbed.img"

// etc holds templates of the guest's configuration files, filled from settings.
//
//go:embed etc
var etc embed.FS

type settings struct {
	NodeIP, GatewayIP, PodCIDR string
	KubeletPort                int
	SandboxImage               string
	CgroupDriver               CgroupDriver
	Runtime                    Runtime
	FeatureGates               map[string]bool
}

// tree maps paths on the disk to the files' contents.
type tree map[string][]byte

// nodeFiles builds the node's programs, and maps their paths on the disk to those in the cache.
func (o Options) nodeFiles(ctx context.Context) (map[string]string, error) {
	releases := map[string]string{"kubelet": o.Kubelet, "containerd": o.Containerd, "containerd-shim-runc-v2": o.Containerd}
	names := []string{"kubelet", "containerd", "containerd-shim-runc-v2", "ctr", "ptp", "host-local", "loopback"}
	paths := map[string]string{}
	if o.Runtime == Crun {
		dir, err := buildCrun(ctx)
		if err != nil {
			return nil, err
		}
		for _, file := range []string{"bin/crun", "lib/libyajl.so.2"} {
			paths[file] = filepath.Join(dir, file)
		}
	} else {
		names = append(names, string(Runc))
	}
	for _, name := range names {
		path, err := programs.PathOfRelease(ctx, name, releases[name])
		if err != nil {
			return nil, err
		}
		paths["bin/"+name] = path
	}
	return paths, nil
}

func (m machine) writeDisk(ctx context.Context) error {
	staging := filepath.Join(m.dir, "staging")
	defer func() { _ = os.RemoveAll(staging) }()

	files := tree{}
	if err := errors.Join(m.addConfiguration(files), m.addCredentials(files), m.addPrograms(ctx, files)); err != nil {
		return err
	}
	if err := files.write(staging); err != nil {
		return err
	}
	if err := programs.Build(ctx, "./test/testbed/guest/agent", filepath.Join(staging, "bin", "agent")); err != nil {
		return err
	}
	_, err := process.Output(exec.CommandContext(ctx, "/sbin/mke2fs",
		"-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-d", staging, filepath.Join(m.dir, diskFile), "1G"))
	return err
}

func (m machine) addConfiguration(files tree) error {
	files["etc/hostname"] = []byte(NodeName + "\n")
	files["etc/machine-id"] = []byte("0123456789abcdef0123456789abcdef\n")
	files["etc/kubernetes/kubelet.conf.d/options.conf"] = []byte(
		"apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n" + m.KubeletConfig)

	values := settings{
		NodeIP:       nodeIP,
		GatewayIP:    gatewayIP,
		PodCIDR:      podCIDR,
		KubeletPort:  m.kubeletPort,
		SandboxImage: SandboxImage,
		CgroupDriver: cmp.Or(m.CgroupDriver, Systemd),
		Runtime:      cmp.Or(m.Runtime, Runc),
		FeatureGates: m.FeatureGates,
	}
	return fs.WalkDir(etc, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := template.ParseFS(etc, path)
		if err != nil {
			return err
		}
		var filled bytes.Buffer
		err = text.Execute(&filled, values)
		files[path] = filled.Bytes()
		return err
	})
}

func (m machine) addCredentials(files tree) (err error) {
	files["etc/testbed/token"] = []byte(m.token)
	files["etc/kubernetes/ca.crt"] = m.plane.CACertificate()
	files["etc/kubernetes/kubelet.crt"], files["etc/kubernetes/kubelet.key"], err = m.plane.ServingCertificate(NodeName)
	if err != nil {
		return err
	}
	files["etc/kubernetes/kubeconfig"], err = m.plane.KubeconfigFor("https://"+controlplane.ServiceIP, "system:node:"+NodeName, "system:nodes")
	return err
}

func (m machine) addPrograms(ctx context.Context, files tree) error {
	paths, err := m.nodeFiles(ctx)
	if err != nil {
		return err
	}
	for name, path := range paths {
		if files[name], err = os.ReadFile(path); err != nil {
			return err
		}
	}
	return nil
}

func (t tree) write(dir string) error {
	for name, content := range t {
		mode := fs.FileMode(0o644)
		if filepath.Dir(name) == "bin" {
			mode = 0o755
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, mode); err != nil {
			return err
		}
	}
	return nil
}
