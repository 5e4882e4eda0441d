package structure

import (
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/dranuma/dranuma/"

// graph has the imports of each package. Those of this module lack its prefix.
type graph map[string][]string

func importGraph(t *testing.T) graph {
	t.Helper()
	g := graph{}
	for name, source := range files(t, ".go") {
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		imports := g[path.Dir(name)]
		for _, spec := range file.Imports {
			imports = append(imports, strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), module))
		}
		g[path.Dir(name)] = imports
	}
	return g
}

// chains returns a chain of imports to each package that from depends on. It does
// not look into other modules, and passes over the packages to skip.
func (g graph) chains(from string, skip []string) map[string]string {
	chains := map[string]string{from: from}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if chains[next] == "" && !slices.Contains(skip, next) {
				chains[next] = chains[queue[0]] + " → " + next
				queue = append(queue, next)
			}
		}
	}
	delete(chains, from)
	return chains
}

func under(prefixes ...string) func(string) bool {
	return func(name string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name+"/", prefix+"/") })
	}
}

func isForeign(name string) bool {
	host, _, _ := strings.Cut(name, "/")
	return strings.Contains(host, ".")
}

// folderOf returns the folder of pkg that a package is in, or "" for any other package.
func folderOf(name string) string {
	if parts := strings.Split(name, "/"); parts[0] == "pkg" && len(parts) > 1 {
		return parts[1]
	}
	return ""
}

// pictureRows returns the row that each folder has in the architecture page's picture.
func pictureRows(t *testing.T) map[string]int {
	t.Helper()
	rows, folder := map[string]int{}, regexp.MustCompile(`│ (\w+)/ `)
	for row, line := range strings.Split(files(t, ".md")["docs/dev/architecture.md"], "\n") {
		for _, match := range folder.FindAllStringSubmatch(line, -1) {
			rows[match[1]] = row
		}
	}
	return rows
}

func TestPictureShowsTheFoldersOfPkg(t *testing.T) {
	entries, err := fs.ReadDir(repo, "pkg")
	if err != nil {
		t.Fatal(err)
	}
	var folders []string
	for _, entry := range entries {
		folders = append(folders, entry.Name())
		doc, err := fs.ReadFile(repo, path.Join("pkg", entry.Name(), "doc.go"))
		if !strings.HasPrefix(string(doc), "// Package "+entry.Name()+" ") {
			t.Errorf("pkg/%s needs a doc.go that explains the folder (error: %v)", entry.Name(), err)
		}
	}
	if drawn := slices.Sorted(maps.Keys(pictureRows(t))); !slices.Equal(drawn, folders) {
		t.Errorf("docs/dev/architecture.md draws %q, but pkg has %q", drawn, folders)
	}
}

func TestFolderDocsNameTheirPackages(t *testing.T) {
	sources := files(t, ".go")
	for name := range importGraph(t) {
		doc := path.Join("pkg", folderOf(name), "doc.go")
		entry := regexp.MustCompile(`(- |[pP]ackage )` + path.Base(name) + `\b`)
		if folderOf(name) != "" && !entry.MatchString(sources[doc]) {
			t.Errorf("%s does not say what %s is for, in a list item or after the word \"package\"", doc, name)
		}
	}
}

func TestFoldersImportOnlyRowsBelowThem(t *testing.T) {
	rows := pictureRows(t)
	for name, imports := range importGraph(t) {
		for _, imported := range imports {
			if from, to := folderOf(name), folderOf(imported); from != "" && to != "" && from != to && rows[to] <= rows[from] {
				t.Errorf("%s imports %s, but %s/ is not below %s/ in docs/dev/architecture.md", name, imported, to, from)
			}
		}
	}
}

// importRule forbids some packages to depend on others, directly or not. Lists are
// separated by white space.
type importRule struct {
	name     string
	packages string
	// forbidden are import paths, each with all paths below it.
	forbidden string
	// onlyModules, if it is set, also forbids every other module but those listed.
	onlyModules string
	// allowed may be imported whatever they are, and whatever they import themselves.
	allowed string
}

const (
	standardLibrary = "std"
	runningParts    = "pkg/node/inventory pkg/node/prepare pkg/node/qos pkg/node/nri pkg/node/reconciler pkg/node/holders pkg/node/protection pkg/node/quiet"
)

var importRules = []importRule{
	{
		name: "decisions do no I/O",
		packages: `pkg/machine/mask pkg/machine/hugepage pkg/machine/cpumap
			pkg/offer pkg/offer/slices pkg/offer/transition pkg/offer/deviceclass pkg/placement pkg/placement/cpus
			pkg/pinning/grant pkg/pinning/desired pkg/node/qos/policy pkg/node/protection/plan pkg/node/quiet/plan pkg/convert
			pkg/network/cost pkg/network/appgroup pkg/network/steer
			pkg/kubectl/simulate pkg/kubectl/snapshot pkg/kubectl/top pkg/kubectl/explain`,
		forbidden: `os net syscall k8s.io/client-go sigs.k8s.io/controller-runtime google.golang.org/grpc
			github.com/containerd github.com/prometheus`,
		allowed: "pkg/machine pkg/config pkg/cli pkg/kubectl/manifest",
	},
	{name: "the state knows none of its users", packages: "pkg/node/state", forbidden: runningParts + " pkg/node/status"},
	{
		name:     "the daemon's parts meet only in the state",
		packages: "pkg/node/inventory pkg/node/prepare pkg/node/qos pkg/node/reconciler pkg/node/holders pkg/node/protection pkg/node/quiet pkg/node/nri pkg/node/status", forbidden: runningParts,
	},
	{name: "the hook needs only the standard library", packages: "cmd/dranuma-hook", onlyModules: standardLibrary},
	{name: "the API needs only apimachinery", packages: "api/v1alpha1", forbidden: "pkg", onlyModules: "k8s.io/apimachinery"},
	{
		name:     "the daemon knows only the costs of network-aware placement",
		packages: "pkg/node", forbidden: "pkg/network sigs.k8s.io/controller-runtime", allowed: "pkg/network/cost",
	},
	{
		name:     "the kubectl plugin has nothing that acts on a node",
		packages: "cmd/kubectl-numa", forbidden: "pkg/node pkg/controller pkg/pinning pkg/safefile", allowed: "pkg/pinning/grant",
	},
	{name: "no command ships test code", packages: "cmd/dranuma cmd/dranuma-hook cmd/kubectl-numa", forbidden: "test testing demo"},
}

// violations returns the chains of imports that break the rule, and the names in the
// rule that match nothing. Without those, a rule could pass because a package has moved.
func (r importRule) violations(g graph) []string {
	packages, forbidden, allowed := strings.Fields(r.packages), strings.Fields(r.forbidden), strings.Fields(r.allowed)
	var found []string
	for _, name := range slices.Concat(packages, allowed) {
		if _, exists := g[name]; !exists {
			found = append(found, "there is no package "+name)
		}
	}
	known := slices.Concat(append(slices.Collect(maps.Values(g)), slices.Collect(maps.Keys(g)))...)
	for _, prefix := range forbidden {
		if !slices.ContainsFunc(known, under(prefix)) {
			found = append(found, "nothing is or imports "+prefix)
		}
	}
	for _, name := range packages {
		for dependency, chain := range g.chains(name, allowed) {
			otherModule := r.onlyModules != "" && isForeign(dependency) && !under(r.onlyModules)(dependency)
			if otherModule || under(forbidden...)(dependency) && !under(name)(dependency) {
				found = append(found, chain)
			}
		}
	}
	return found
}

func TestImportRulesHold(t *testing.T) {
	g := importGraph(t)
	for _, rule := range importRules {
		for _, violation := range rule.violations(g) {
			t.Errorf("%s: %s", rule.name, violation)
		}
	}
}

func TestImportRulesCanFail(t *testing.T) {
	g := graph{"pkg/a": {"pkg/b"}, "pkg/b": {"pkg/c", "example.org/x"}, "pkg/c": nil}
	for want, rule := range map[string]importRule{
		"pkg/a → pkg/b → pkg/c":         {packages: "pkg/a", forbidden: "pkg/c"},
		"pkg/a → pkg/b → example.org/x": {packages: "pkg/a", onlyModules: standardLibrary},
		"there is no package pkg/gone":  {packages: "pkg/gone"},
		"there is no package pkg/moved": {packages: "pkg/a", allowed: "pkg/moved"},
		"nothing is or imports pkg/old": {packages: "pkg/a", forbidden: "pkg/old"},
	} {
		if got := rule.violations(g); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
