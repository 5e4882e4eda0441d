package witness

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
)

const driver = "dra.numa"

// promise is what the status of one or more devices says that a container gets.
type promise struct {
	cpus, pool, mems List
}

func decode(device resourceapi.AllocatedDeviceStatus) (promise, error) {
	if device.Data == nil {
		return promise{}, fmt.Errorf("the status of device %s has no data", device.Device)
	}
	var data struct {
		CPUs     List `json:"cpus"`
		PoolCPUs List `json:"poolCPUs"`
		Mems     List `json:"mems"`
	}
	if err := json.Unmarshal(device.Data.Raw, &data); err != nil {
		return promise{}, fmt.Errorf("decode the status of device %s: %w", device.Device, err)
	}
	return promise{cpus: data.CPUs, pool: data.PoolCPUs, mems: data.Mems}, nil
}

// heldCPUs returns the exclusive CPUs of all claims. No CPU may be held twice.
func heldCPUs(claims []resourceapi.ResourceClaim) (held List, err error) {
	for i := range claims {
		for _, device := range claims[i].Status.Devices {
			if device.Driver != driver {
				continue
			}
			p, problem := decode(device)
			if twice := held.intersect(p.cpus); len(twice) > 0 {
				problem = fmt.Errorf("the CPUs %v are held twice", twice)
			}
			if problem != nil {
				err = errors.Join(err, fmt.Errorf("claim %s/%s: %w", claims[i].Namespace, claims[i].Name, problem))
			}
			held = held.union(p.cpus)
		}
	}
	return held, err
}

// promiseTo sums the status of the devices that a container names.
func promiseTo(pod *corev1.Pod, spec corev1.Container, claims []resourceapi.ResourceClaim) (sum promise, err error) {
	for _, use := range spec.Resources.Claims {
		name := claimName(pod, use.Name)
		at := slices.IndexFunc(claims, func(c resourceapi.ResourceClaim) bool { return c.Namespace == pod.Namespace && c.Name == name })
		if at < 0 || claims[at].Status.Allocation == nil {
			return promise{}, fmt.Errorf("its claim %q is missing or not allocated", use.Name)
		}
		for _, result := range claims[at].Status.Allocation.Devices.Results {
			request, _, _ := strings.Cut(result.Request, "/")
			if result.Driver != driver || use.Request != "" && use.Request != request {
				continue
			}
			p, err := promiseOf(result, claims[at].Status.Devices)
			if err != nil {
				return promise{}, fmt.Errorf("claim %s: %w", name, err)
			}
			sum = promise{cpus: sum.cpus.union(p.cpus), pool: sum.pool.union(p.pool), mems: sum.mems.union(p.mems)}
		}
	}
	return sum, nil
}

func promiseOf(result resourceapi.DeviceRequestAllocationResult, devices []resourceapi.AllocatedDeviceStatus) (promise, error) {
	for _, device := range devices {
		sameDevice := device.Driver == result.Driver && device.Pool == result.Pool && device.Device == result.Device
		if sameDevice && reflect.DeepEqual(device.ShareID, (*string)(result.ShareID)) {
			return decode(device)
		}
	}
	return promise{}, fmt.Errorf("device %s has no status", result.Device)
}

// claimName returns the name of the ResourceClaim that a pod knows by an alias.
func claimName(pod *corev1.Pod, alias string) string {
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.Name == alias && claim.ResourceClaimName != nil {
			return *claim.ResourceClaimName
		}
	}
	for _, claim := range pod.Status.ResourceClaimStatuses {
		if claim.Name == alias && claim.ResourceClaimName != nil {
			return *claim.ResourceClaimName
		}
	}
	return ""
}
