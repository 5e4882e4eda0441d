package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/dranuma/dranuma/pkg/kubectl/manifest"
)

func addFilenameFlag(cmd *cobra.Command) *[]string {
	files := cmd.Flags().StringArrayP("filename", "f", nil,
		"a `file` of manifests in YAML or JSON, or - for standard input; may be repeated")
	cmd.MarkFlagsOneRequired("filename")
	return files
}

func readManifests(cmd *cobra.Command, files []string) ([]manifest.Object, error) {
	var all []manifest.Object
	for _, file := range files {
		objects, err := readManifest(cmd, file)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func readManifest(cmd *cobra.Command, path string) ([]manifest.Object, error) {
	if path == "-" {
		return manifest.Read("standard input", cmd.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	objects, err := manifest.Read(path, file)
	return objects, errors.Join(err, file.Close())
}
