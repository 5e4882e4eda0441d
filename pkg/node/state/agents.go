package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// Sandbox is a pod sandbox of the container runtime, reduced to the fields that decide whether its pod is a node agent.
// A pod can have several sandboxes, since the kubelet makes a new one when the first has failed.
type Sandbox struct {
	PodUID, Namespace string
	Labels            map[string]string
}

// SetSandboxes replaces all known pod sandboxes with the container runtime's list, which is keyed by sandbox id and
// must not be nil. That can change which pods are node agents. Like [Store.AddSandbox] and [Store.RemoveSandbox], it
// changes only the store; the next [Store.Commit] writes the change to the roster.
func (s *Store) SetSandboxes(sandboxes map[string]Sandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sandboxes, s.inputs.Agents = sandboxes, nil
}

// AddSandbox records a sandbox that the runtime has just made.
func (s *Store) AddSandbox(id string, sandbox Sandbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sandboxes[id] = sandbox
}

// RemoveSandbox forgets a sandbox, if it is known.
func (s *Store) RemoveSandbox(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.sandboxes, id)
}

// agents returns the sorted UIDs of the pods that are node agents. The caller holds mu.
func (s *Store) agents() []string {
	rules := s.inputs.Placer.Offer.NodeAgents
	if len(rules) == 0 {
		return nil
	}
	uids := slices.Clone(s.inputs.Agents)
	for _, sandbox := range s.sandboxes {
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
