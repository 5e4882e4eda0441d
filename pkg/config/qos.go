package config

import (
	"strconv"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

func decodeCPUPool(v value) (pool v1alpha1.CPUPool, err error) {
	err = v.object(fields{
		"name":               into(&pool.Name, value.label),
		"cpusPerNUMANode":    into(&pool.CPUsPerNUMANode, value.wholeCPUs),
		"maxCPUsPerNUMANode": into(&pool.MaxCPUsPerNUMANode, value.wholeCPUs),
		"overcommit":         into(&pool.Overcommit, value.ratio),
		"numaNodes":          into(&pool.NUMANodes, value.ids),
	})
	if err == nil && (v.field("name").isNull() || v.field("cpusPerNUMANode").isNull()) {
		err = v.errorf("name or cpusPerNUMANode is missing; write a pool such as {name: web, cpusPerNUMANode: 2}")
	}
	return pool, err
}

func decodeRole(v value) (role v1alpha1.Role, err error) {
	err = v.object(fields{"name": into(&role.Name, value.label), "numaNodes": into(&role.NUMANodes, value.ids)})
	if err == nil && (v.field("name").isNull() || v.field("numaNodes").isNull()) {
		err = v.errorf(`name or numaNodes is missing; write a role such as {name: storage, numaNodes: "0-1"}`)
	}
	return role, err
}

func decodeNodeAgent(v value) (agent v1alpha1.NodeAgent, err error) {
	err = v.object(fields{"namespace": into(&agent.Namespace, value.label), "matchLabels": into(&agent.MatchLabels, decodeLabels)})
	if err == nil && v.field("namespace").isNull() {
		err = v.errorf("namespace is missing, and anybody can give a pod labels; write a rule such as {namespace: monitoring}")
	}
	return agent, err
}

// decodeLabels refuses a null value, since leaving it out would match more pods.
func decodeLabels(v value) (map[string]string, error) {
	labels := map[string]string{}
	return labels, v.entries(func(key string, _, item value) (err error) {
		if item.isNull() {
			return item.errorf(`the label has no value; write one, or "" for the empty one`)
		}
		labels[key], err = item.text("node-exporter")
		return err
	})
}

// wholeCPUs refuses 0, which the types could not tell from the default.
func (v value) wholeCPUs() (int64, error) {
	text, err := v.text("2")
	if err != nil {
		return 0, err
	}
	if n, err := v.count(); err == nil && n > 0 {
		return n, nil
	}
	return 0, v.errorf("%.40q is not a number of CPUs; write a whole number from 1, such as 2", text)
}

// ratio refuses 0 for the same reason.
func (v value) ratio() (float64, error) {
	text, err := v.text("1.5")
	if err != nil {
		return 0, err
	}
	if match := amountPattern.FindStringSubmatch(text); match != nil && match[2] == "" {
		if n, err := strconv.ParseFloat(match[1], 64); err == nil && n > 0 {
			return n, nil
		}
	}
	return 0, v.errorf("%.40q is not a ratio; write a number from 1, such as 1.5", text)
}
