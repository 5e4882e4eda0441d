package inventory

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

func TestWhenTheKubeletIsAskedForDevices(t *testing.T) {
	const gpu = "example.com/gpu"
	located, silent := map[string]mask.Set{gpu: mask.Of(1)}, errors.New("no answer")
	var p pluginResources
	now := time.Unix(0, 0)
	for _, step := range []struct {
		name                 string
		after                time.Duration
		gpus                 string
		answer               map[string]mask.Set
		err                  error
		asks, knows, warning bool
	}{
		{name: "a node without devices", gpus: "0"},
		{name: "devices appear", gpus: "2", answer: located, asks: true, knows: true},
		{name: "nothing changes", after: 30 * time.Second, gpus: "2", knows: true},
		{name: "one fails, and the kubelet is silent", gpus: "1", err: silent, asks: true, knows: true, warning: true},
		{name: "the kubelet is back before the plugin", after: 10 * time.Second, gpus: "1", asks: true},
		{name: "the plugin is back", after: 10 * time.Second, gpus: "1", answer: located, asks: true, knows: true},
		{name: "time passes", after: 2 * time.Minute, gpus: "1", answer: located, asks: true, knows: true},
		{name: "the devices are gone", gpus: "0"},
	} {
		asked := false
		p.ask = func(context.Context) (map[string]mask.Set, error) { asked = true; return step.answer, step.err }
		now = now.Add(step.after)
		got := p.locate(t.Context(), corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8"), gpu: resource.MustParse(step.gpus)}, now)
		if asked != step.asks || got[gpu].Has(1) != step.knows || (len(p.warnings()) > 0) != step.warning {
			t.Errorf("%s: asked is %t, with the result %v and the warnings %q", step.name, asked, got, p.warnings())
		}
	}
}
