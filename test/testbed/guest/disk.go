package guest

import (
	"bytes"
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/dranuma/dranuma/test/testbed/process"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const (
	// diskFile holds a run's programs and configuration.
	diskFile = "testbed.img"
	// diskSize costs nothing where it is not used, because the files are sparse.
	diskSize = "16G"
)

// config holds templates of the files in the guest's /etc, filled from settings. It has a
// directory for each kind of guest, and "common" for all of them.
//
//go:embed config
var config embed.FS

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

// writeDisk makes diskFile from files and the agent.
func (m machine) writeDisk(ctx context.Context, files tree) error {
	staging := filepath.Join(m.dir, "staging")
	defer func() { _ = os.RemoveAll(staging) }()

	files["etc/testbed/token"] = []byte(m.token)
	if err := files.write(staging); err != nil {
		return err
	}
	if err := programs.Build(ctx, "./test/testbed/guest/agent", filepath.Join(staging, "bin", "agent")); err != nil {
		return err
	}
	return makeDisk(ctx, staging, filepath.Join(m.dir, diskFile))
}

func makeDisk(ctx context.Context, contents, file string) error {
	_, err := process.Output(exec.CommandContext(ctx, "/sbin/mke2fs",
		"-q", "-t", "ext4", "-O", "^has_journal,^metadata_csum", "-N", "100000", "-d", contents, file, diskSize))
	if err != nil {
		return fmt.Errorf("make the guest's disk: %w", err)
	}
	return nil
}

// addConfiguration adds the files of config/common, and over them those of config/KIND.
func (t tree) addConfiguration(kind string, values settings) error {
	for _, dir := range []string{"config/common", "config/" + kind} {
		err := fs.WalkDir(config, dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := template.ParseFS(config, path)
			if err != nil {
				return err
			}
			var filled bytes.Buffer
			err = text.Execute(&filled, values)
			t["etc"+strings.TrimPrefix(path, dir)] = filled.Bytes()
			return err
		})
		if err != nil {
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
