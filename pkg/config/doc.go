// Package config reads the driver's two kinds of configuration from YAML or JSON.
//
// A NodeConfig is the administrator's file for a node: what is reserved, and which pools, roles and tiers the node
// offers. [LoadNode] and [DecodeNode] read one. A ClaimConfig says how a request's CPUs and memory are placed and
// limited. It is the opaque parameters of a DeviceClass or a claim, which [ForResult] merges for one result of an
// allocation, or a pod's annotation, which [DecodeAnnotation] reads. The types are in api/v1alpha1.
//
// A config is read in three steps:
//
//  1. Sub-package decode parses the text and fills the Go type. It finds fields by their JSON tags, so a new field
//     needs no code in this package.
//  2. While it does so, functions in rules.go read the few fields whose type does not say enough. For example, a list
//     of CPUs is a string in Go, and may be written as "0-3,8" or as [0-3, 8].
//  3. The type's Validate method checks ranges, and how the fields fit together.
//
// Reading is strict about meaning and forgiving about form. An unknown field, a repeated one or a wrong unit is an
// error that names the line, the field and the fix. Line endings, byte order marks, UTF-16, empty documents and quotes
// around numbers make no difference. A field that is null counts as not set.
//
// The daemon decodes its stored NodeConfig and the ClaimConfigs of running pods again after an upgrade. So text that
// one release accepts must mean the same to every later release.
//
// Sub-package decode reads both configs and manifests, and suggests the right spelling for a misspelt name. The list
// of node groups does not go through it: Helm writes that file, so package inventory reads it with Helm's YAML library.
package config
