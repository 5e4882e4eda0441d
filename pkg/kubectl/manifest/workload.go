package manifest

import (
	"cmp"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/config/decode"
)

// podPaths has, for the commonest kinds of workload, the fields that lead to the pod template. In these kinds a
// malformed template is still found, and so can be reported.
var podPaths = map[schema.GroupKind][]string{
	{Kind: "Pod"}:                        {},
	{Group: "apps", Kind: "Deployment"}:  {"spec", "template"},
	{Group: "apps", Kind: "StatefulSet"}: {"spec", "template"},
	{Group: "apps", Kind: "DaemonSet"}:   {"spec", "template"},
	{Group: "batch", Kind: "Job"}:        {"spec", "template"},
	{Group: "batch", Kind: "CronJob"}:    {"spec", "jobTemplate", "spec", "template"},
}

// makesNoPods reports whether a kind is known to hold pod templates from which no pod is made: a record of an earlier
// revision, which is immutable, or the patterns and patches of a policy.
func makesNoPods(kind schema.GroupKind) bool {
	return kind == schema.GroupKind{Group: "apps", Kind: "ControllerRevision"} || kind.Group == "kyverno.io"
}

// ID identifies an object among the user's manifests.
type ID struct{ Kind, Namespace, Name string }

// ID returns the object's kind, namespace and name. An object without a name goes by its generateName.
func (o Object) ID() ID {
	name := cmp.Or(o.text("metadata", "name"), o.text("metadata", "generateName"))
	return ID{o.Kind, o.text("metadata", "namespace"), name}
}

// Workload is a Pod, or one pod template of an object. An object such as a RayCluster has several.
type Workload struct {
	// ID identifies the object.
	ID
	// Path leads from the object to the pod template, as in "spec.workerGroupSpecs[0].template". It is "" for a Pod.
	Path string

	object, template Object
	// trail has the steps that make up Path.
	trail []step
	// byShape says that the object's kind is not in [podPaths], so the template was recognized by its shape alone.
	byShape bool
	// err is set if the way to the pod template is malformed.
	err error
}

// step leads from a YAML mapping to one of its fields, or from a list to one of its items.
type step struct {
	from  Object
	field string
	index int
}

// Workloads returns the object if it is a Pod, and otherwise the pod templates in it. Whatever the object's kind, a pod
// template is a mapping with a list of containers at spec.containers. The second result has the paths of any other
// lists of containers. They are in a form of the object's own, in which a claim may have no place.
func (o Object) Workloads() (workloads []Workload, strays []string) {
	kind := o.GroupVersionKind().GroupKind()
	if makesNoPods(kind) {
		return nil, nil
	}
	if path, ok := podPaths[kind]; ok {
		w := Workload{ID: o.ID(), object: o, template: o}
		for _, field := range path {
			v, err := w.template.root.Get(field)
			w.trail = append(w.trail, step{from: w.template, field: field})
			w.template, w.Path, w.err = o.part(v), v.Path, cmp.Or(w.err, o.inFile(err))
		}
		return []Workload{w}, nil
	}
	f := finder{object: o}
	f.search(o.root, o.ID(), nil)
	return f.workloads, f.strays
}

// finder collects the results of [Object.Workloads].
type finder struct {
	object    Object
	workloads []Workload
	strays    []string
}

// search looks for pod templates in v, to which the given trail leads. It passes over malformed mappings. The ID is
// that of the innermost object around v, because one object can wrap others, as an OpenShift Template does.
func (f *finder) search(v decode.Value, id ID, trail []step) {
	here := f.object.part(v)
	switch {
	case v.Node.Kind == yaml.ScalarNode:
	case v.Node.Kind == yaml.SequenceNode:
		items, _ := v.Items()
		for i, item := range items {
			f.search(item, id, append(trail, step{from: here, index: i}))
		}
	case len(trail) > 0 && hasContainers(v, "spec", "containers"):
		f.workloads = append(f.workloads, Workload{
			ID: id, Path: v.Path, object: f.object, template: here, trail: slices.Clone(trail), byShape: true,
		})
	default:
		if kind, name := here.text("kind"), here.text("metadata", "name"); kind != "" && name != "" {
			id = ID{kind, cmp.Or(here.text("metadata", "namespace"), id.Namespace), name}
		}
		entries, _ := v.Entries()
		for _, e := range entries {
			switch field := e.Key.Node.Value; {
			case field == "metadata" || field == "status":
			case field == "containers" && hasContainers(e.Value):
				f.strays = append(f.strays, e.Value.Path)
			default:
				f.search(e.Value, id, append(trail, step{from: here, field: field}))
			}
		}
	}
}

// hasContainers reports whether a path leads from v to a list that starts with a mapping.
func hasContainers(v decode.Value, path ...string) bool {
	if v, _ = v.Get(path...); v.IsNull() {
		return false
	}
	items, _ := v.Items()
	return len(items) > 0 && items[0].Node.Kind == yaml.MappingNode
}

// Label returns the value of the label [v1alpha1.LabelAlign] on the pod template. If the template lacks the label, the
// result is that of the nearest object around it.
func (w Workload) Label() (value string, found bool) {
	value, found = w.template.label()
	for i := len(w.trail) - 1; i >= 0 && !found; i-- {
		value, found = w.trail[i].from.label()
	}
	return value, found
}

func (o Object) label() (value string, found bool) {
	if v, _ := o.root.Get("metadata", "labels", v1alpha1.LabelAlign); !v.IsNull() {
		return v.Node.Value, true
	}
	return "", false
}

// NamesClaims reports whether the pod has spec.resourceClaims. It works even if [Workload.Pod] fails.
func (w Workload) NamesClaims() bool {
	v, _ := w.template.root.Get("spec", "resourceClaims")
	return !v.IsNull()
}

// Errorf returns an error that starts with the workload's file, line and name. The text follows the name directly.
func (w Workload) Errorf(format string, args ...any) error {
	where := w.object
	if w.byShape {
		where = w.template // The path tells the object's pod templates apart.
	}
	return where.Errorf("%s%w", w.ID, fmt.Errorf(format, args...))
}

// String returns the kind and the name, for a message.
func (id ID) String() string { return fmt.Sprintf("%.80s %.80q", id.Kind, id.Name) }
