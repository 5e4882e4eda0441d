package manifest

import (
	"fmt"
	"strings"
	"testing"
)

func TestPodTemplatesAreFoundAndCounted(t *testing.T) {
	const pod = "{spec: {containers: [{name: app}]}}"
	for _, test := range []struct{ apiVersion, kind, spec, want string }{
		{"v1", "ReplicationController", "{replicas: 3, template: POD}", "3 spec.template"},
		{"argoproj.io/v1alpha1", "Rollout", "{template: POD}", "1 spec.template"},
		{"batch/v1", "Job", "{parallelism: 8, completions: 5, template: POD}", "5 spec.template"},
		{"batch/v1", "Job", "{completions: 5, template: POD}", "1 spec.template"},
		{"batch/v1", "CronJob", "{jobTemplate: {spec: {parallelism: 2, template: POD}}}", "2 spec.jobTemplate.spec.template"},
		{"jobset.x-k8s.io/v1alpha2", "JobSet", "{replicatedJobs: [{replicas: 3, template: {spec: {parallelism: 4, template: POD}}}]}",
			"12 spec.replicatedJobs[0].template.spec.template"},
		{"kubeflow.org/v2beta1", "MPIJob", "{mpiReplicaSpecs: {Launcher: {template: POD}, Worker: {replicas: 6, template: POD}}}",
			"1 spec.mpiReplicaSpecs.Launcher.template, 6 spec.mpiReplicaSpecs.Worker.template"},
		{"ray.io/v1", "RayCluster", "{workerGroupSpecs: [{replicas: 0, template: POD}, {replicas: 2, numOfHosts: 4, template: POD}]}",
			"0 spec.workerGroupSpecs[0].template, 8 spec.workerGroupSpecs[1].template"},
		{"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "{replicas: 2, leaderWorkerTemplate: {size: 4, leaderTemplate: POD, workerTemplate: POD}}",
			"2 spec.leaderWorkerTemplate.leaderTemplate, 6 spec.leaderWorkerTemplate.workerTemplate"},
		{"leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "{leaderWorkerTemplate: {size: 4, workerTemplate: POD}}", "4 spec.leaderWorkerTemplate.workerTemplate"},
		{"example.com/v1", "Database", "{nodeSets: [{count: 3, podTemplate: POD}]}", "3 spec.nodeSets[0].podTemplate"},
		{"example.com/v1", "Broker", "{replicas: 3, override: {spec: {replicas: 5, template: POD}}}", "5 spec.override.spec.template"},
		{"example.com/v1", "Groups", "{replicas: 3, roles: [{replicas: 5, template: POD}]}", "15 spec.roles[0].template"},
		{"example.com/v1", "Batch", "{executor: {instances: 7, template: POD}, pool: {minReplicas: 2, template: POD}}", "7 spec.executor.template, 2 spec.pool.template"},
		{"kyverno.io/v1", "ClusterPolicy", "{rules: [{mutate: {patchStrategicMerge: POD}}]}", ""},
		{"apps/v1", "ControllerRevision", "{template: POD}", ""},
		{"example.com/v1", "Monitor", "{containers: [{name: sidecar}]}", "stray spec.containers"},
		{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "{schema: {spec: {containers: {type: array}}}}", ""},
	} {
		text := fmt.Sprintf("{apiVersion: %s, kind: %s, spec: %s, status: {last: POD}}", test.apiVersion, test.kind, test.spec)
		objects, err := Read("file", strings.NewReader(strings.ReplaceAll(text, "POD", pod)))
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		workloads, strays := objects[0].Workloads()
		for _, w := range workloads {
			replicas, _, err := w.Replicas()
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, fmt.Sprint(replicas, " ", w.Path))
		}
		for _, path := range strays {
			got = append(got, "stray "+path)
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("%s: got %q, want %q", text, got, test.want)
		}
	}
}
