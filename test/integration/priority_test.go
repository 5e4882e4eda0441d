package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dranuma/dranuma/pkg/kubectl/explain"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// createPriorityClass returns once the API server, which reads PriorityClasses from a cache, admits pods of the class.
func (n *node) createPriorityClass(value int32) (name string) {
	n.t.Helper()
	class := &schedulingv1.PriorityClass{Name: fmt.Sprint(n.Name, "-", value), Value: value}
	_, err := n.cluster.Client.SchedulingV1().PriorityClasses().Create(n.t.Context(), class, metav1.CreateOptions{})
	must(n.t, err)
	trial := pod("trial", container("app"))
	trial.Spec.PriorityClassName = class.Name
	eventually(n.t, func() error {
		_, err := n.cluster.Client.CoreV1().Pods(n.Name).Create(n.t.Context(), trial, dryRun)
		return err
	})
	return class.Name
}

func TestExplainNamesThePodsThatTheSchedulerWillNotPreempt(t *testing.T) {
	t.Parallel()
	needsSecondDevice(t)
	n := startNode(t)
	high := n.createPriorityClass(1000000)
	holders := map[string]*fakenode.Pod{}
	// These fill the 6 CPUs of numa0, and then the 8 of numa1.
	for _, holder := range []struct{ name, cpus, class string }{
		{"small0", "2", ""}, {"small1", "2", ""}, {"small2", "2", ""}, {"peer", "3", high}, {"large", "4", ""}, {"tiny", "1", ""},
	} {
		n.createClaim(holder.name, request("main", amounts{"cpu": holder.cpus}))
		object := pod(holder.name, limited(container("app", holder.name), holder.cpus, "64Mi"))
		object.Spec.PriorityClassName = holder.class
		holders[holder.name], _ = n.run(object)
	}
	n.createClaim("urgent", request("main", amounts{"cpu": "5"}))
	urgent := pod("urgent", limited(container("app", "urgent"), "5", "64Mi"))
	urgent.Spec.PriorityClassName = high

	mentions(t, n.explainRefused(urgent), "NoPreemption: the pod has priority 1000000", "Pods:  "+n.Name+"/large, "+n.Name+"/tiny\n")
	equal(t, "the scheduler's nomination", n.awaitScheduler("urgent", corev1.ConditionFalse).Status.NominatedNodeName, "")
	var report explain.Report
	must(t, json.Unmarshal([]byte(n.numa(1, "explain", "urgent", "-o", "json").stdout), &report))
	equal(t, "pods to end", len(report.Findings[0].Pods), 2)

	n.end(holders["large"])
	n.end(holders["tiny"])
	n.awaitScheduler("urgent", corev1.ConditionTrue)
}

func TestExplainNamesADeviceTaintRule(t *testing.T) {
	t.Parallel()
	needsKubernetes(t, 37, "DeviceTaintRules")
	n := startNode(t)
	rules := shared.Client.ResourceV1().DeviceTaintRules()
	_, err := rules.Create(t.Context(), &resourceapi.DeviceTaintRule{
		Name: n.Name + "-repair",
		Spec: resourceapi.DeviceTaintRuleSpec{
			DeviceSelector: &resourceapi.DeviceTaintSelector{Driver: new(driver), Pool: &n.Name, Device: new("numa1")},
			Taint:          resourceapi.DeviceTaint{Key: "example.com/repair", Effect: resourceapi.DeviceTaintEffectNoSchedule},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, rules.Delete(context.Background(), n.Name+"-repair", metav1.DeleteOptions{})) })
	// Only numa1 has 8 CPUs. A pod that comes before the scheduler has seen the rule is replaced.
	attempt := 0
	eventually(t, func() error {
		attempt++
		name := fmt.Sprint("wide", attempt)
		n.createClaim(name, request("main", amounts{"cpu": "8"}))
		n.createPod(pod(name, container("app", name)))
		var object *corev1.Pod
		eventually(t, func() (err error) {
			if object, err = shared.Client.CoreV1().Pods(n.Name).Get(t.Context(), name, metav1.GetOptions{}); err == nil && verdict(object) == corev1.ConditionUnknown {
				return fmt.Errorf("pod %s has no verdict", name)
			}
			return err
		})
		if object.Spec.NodeName != "" {
			n.deletePod(name)
			n.awaitDeallocation(name)
			return fmt.Errorf("pod %s got a tainted device", name)
		}
		mentions(t, n.numa(1, "explain", name).stdout, "DeviceTainted: ", n.Name+"-repair", "toleration")
		return nil
	})
}
