package prepare

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/tick"
	"github.com/dranuma/dranuma/pkg/placement"
)

const (
	// healthCheck is how often the health of the devices is worked out.
	healthCheck = 5 * time.Second
	// healthRepeat is how often the devices' health is sent to the kubelet even if it has not changed. The kubelet treats
	// a health report as out of date after 30 seconds.
	healthRepeat = 20 * time.Second
)

// WatchHealthStatus implements [kubeletplugin.DRAPlugin]. It reports the health of all
// devices whenever that changes, until ctx ends.
func (p *Plugin) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	var sent []kubeletplugin.DeviceHealth
	var sentAt time.Time
	for {
		now := health(p.NodeName, p.State.Placer(), p.Ledger.Records())
		if !slices.Equal(now, sent) || time.Since(sentAt) > healthRepeat {
			sent, sentAt = now, time.Now()
			devices := slices.Clone(now)
			for i := range devices {
				devices[i].LastUpdated = sentAt
			}
			select {
			case reports <- kubeletplugin.DeviceHealthReport{Devices: devices}:
			case <-ctx.Done():
			}
		}
		select {
		case <-tick.Next(healthCheck):
		case <-ctx.Done():
			return nil
		}
	}
}

// health returns the health of each device. A device is unhealthy while any of its held CPUs is offline. The
// kubelet shows a device's health to every pod that uses the device, so the message names the CPUs, to let users
// tell whether their own pod is affected.
func health(nodeName string, placer *placement.Placer, records []*placement.Record) []kubeletplugin.DeviceHealth {
	offline := map[string]mask.Set{}
	for _, device := range placer.Offer.Devices {
		offline[device.Name] = mask.Set{}
	}
	for _, record := range records {
		for i := range record.Shares {
			share := &record.Shares[i]
			offline[share.Device] = offline[share.Device].Union(share.CPUs.Minus(placer.Machine.CPUs))
		}
	}
	delete(offline, "") // the shares of a recovered record name no device yet
	var devices []kubeletplugin.DeviceHealth
	for _, name := range slices.Sorted(maps.Keys(offline)) {
		device := kubeletplugin.DeviceHealth{PoolName: nodeName, DeviceName: name, Health: kubeletplugin.HealthStatusHealthy}
		if cpus := offline[name]; !cpus.IsZero() {
			device.Health = kubeletplugin.HealthStatusUnhealthy
			device.Message = fmt.Sprintf("held CPUs %s are offline", cpus)
		}
		devices = append(devices, device)
	}
	return devices
}

// watchOnlineCPUs sets a claim's CPUOffline warning when any of the claim's CPUs goes offline, and removes the warning
// when they are back. It runs until ctx ends.
func (p *Plugin) watchOnlineCPUs(ctx context.Context) {
	var online mask.Set
	for changed := p.State.Watch(); ctx.Err() == nil; {
		if now := p.State.Placer().Machine.CPUs; now != online {
			online = now
			for _, record := range p.Ledger.Records() {
				p.reportOfflineCPUs(record)
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (p *Plugin) reportOfflineCPUs(record *placement.Record) {
	var message string
	if offline := record.CPUs().Minus(p.State.Placer().Machine.CPUs); !offline.IsZero() {
		message = fmt.Sprintf("CPUs %s are offline; the claim gets them back if they return, "+
			"or delete the pod to have others", offline)
	}
	p.Reporter.SetWarning(record.UID, v1alpha1.ReasonCPUOffline, message)
}
