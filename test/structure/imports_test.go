package structure

import (
	"go/parser"
	"go/token"
	"path"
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
// not look into other modules, or into the packages that are opaque.
func (g graph) chains(from string, opaque []string) map[string]string {
	chains := map[string]string{from: from}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range g[queue[0]] {
			if chains[next] == "" && !slices.Contains(opaque, next) {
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

func pkgs(names string) (paths []string) {
	for name := range strings.FieldsSeq(names) {
		paths = append(paths, "pkg/"+name)
	}
	return paths
}

type importRule struct {
	name      string
	packages  []string
	forbidden func(string) bool
	opaque    []string
}

// flows list packages from the decisions to the wiring. None may import a later one.
var flows = []string{
	"topology allocatable publish transition inventory plugin daemon",
	"topology placement assign plugin",
	"ledger cdi plugin",
	"enforce cgroup pin reconciler nri daemon",
	"pin hook",
	"policy sample qos daemon",
	"simulate explain fetch",
	"snapshot top fetch",
	"convert claimtemplate webhook controller",
}

var importRules = []importRule{
	{
		name: "decisions do no I/O",
		packages: pkgs(`mask hugepage spelling allocatable publish transition placement assign grant enforce policy audit
			network/cost network/near network/appgroup network/steer cpumap convert simulate snapshot top explain`),
		forbidden: under("os", "net", "syscall", "k8s.io/client-go", "sigs.k8s.io/controller-runtime", "google.golang.org/grpc",
			"github.com/containerd", "github.com/prometheus"),
		// Decisions use the types and pure functions of these, which also have code that loads or prints.
		opaque: pkgs("topology config ledger manifest terminal"),
	},
	{
		name:     "the API needs only apimachinery",
		packages: []string{"api/v1alpha1"},
		forbidden: func(name string) bool {
			return under("pkg")(name) || isForeign(name) && !under("k8s.io/apimachinery")(name)
		},
	},
	{name: "the hook needs only the standard library", packages: []string{"cmd/dranuma-hook"}, forbidden: isForeign},
	{
		name:      "the daemon knows of network-aware placement only where a pod's peers are",
		packages:  pkgs("daemon"),
		forbidden: under("pkg/network", "pkg/controller", "sigs.k8s.io/controller-runtime"),
		opaque:    pkgs("network/near"),
	},
	{name: "the kubectl plugin has nothing that acts on a node", packages: []string{"cmd/kubectl-numa"}, forbidden: under(pkgs("cgroup cdi nri plugin daemon")...)},
	{name: "no command ships test code", packages: []string{"cmd/dranuma", "cmd/dranuma-hook", "cmd/kubectl-numa"}, forbidden: under("test", "testing", "demo")},
}

func TestImportsFlowOneWay(t *testing.T) {
	g, rules := importGraph(t), slices.Clone(importRules)
	for _, flow := range flows {
		stages := pkgs(flow)
		for i, stage := range stages {
			rules = append(rules, importRule{name: path.Base(stage) + " knows no later stage", packages: []string{stage}, forbidden: under(stages[i+1:]...)})
		}
	}
	for _, rule := range rules {
		t.Run(rule.name, func(t *testing.T) {
			for _, name := range rule.packages {
				if _, exists := g[name]; !exists {
					t.Errorf("there is no package %s", name)
				}
				for dependency, chain := range g.chains(name, rule.opaque) {
					if rule.forbidden(dependency) {
						t.Error(chain)
					}
				}
			}
		})
	}
}
