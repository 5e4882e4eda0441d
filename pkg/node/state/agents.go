// Package agents knows which pods the config's nodeAgents pick. It goes by the
// namespace and labels that the kubelet gave each sandbox.
package agents

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Sandbox is what the rules look at. A pod gets another when its first one fails.
type Sandbox struct {
	PodUID, Namespace string
	Labels            map[string]string
}

// Registry holds the node's sandboxes. It is safe for concurrent use.
type Registry struct {
	mu        sync.Mutex
	sandboxes map[string]Sandbox
	// presumed is nil once the runtime has listed the sandboxes.
	presumed []string
}

// NewRegistry returns a registry that takes the pods with these UIDs for the
// agents until [Registry.Reset], so that a restart does not move them.
func NewRegistry(presumed []string) *Registry {
	return &Registry{sandboxes: map[string]Sandbox{}, presumed: presumed}
}

// Reset replaces all sandboxes by the given ones, by id.
func (r *Registry) Reset(sandboxes map[string]Sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandboxes, r.presumed = sandboxes, nil
}

// Add enters a sandbox.
func (r *Registry) Add(id string, sandbox Sandbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sandboxes[id] = sandbox
}

// Remove forgets a sandbox.
func (r *Registry) Remove(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sandboxes, id)
}

// Matching returns the UIDs of the pods that any of the rules picks, in order.
func (r *Registry) Matching(rules []v1alpha1.NodeAgent) []string {
	if len(rules) == 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	uids := slices.Clone(r.presumed)
	for _, sandbox := range r.sandboxes {
		if slices.ContainsFunc(rules, sandbox.matches) {
			uids = append(uids, sandbox.PodUID)
		}
	}
	slices.Sort(uids)
	return slices.Compact(uids)
}

func (s Sandbox) matches(rule v1alpha1.NodeAgent) bool {
	return s.Namespace == rule.Namespace && labels.ValidatedSetSelector(rule.MatchLabels).Matches(labels.Set(s.Labels))
}
