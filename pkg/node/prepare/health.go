package plugin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/dynamic-resource-allocation/kubeletplugin"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/assign"
	"github.com/dranuma/dranuma/pkg/ledger"
	"github.com/dranuma/dranuma/pkg/mask"
)

const (
	healthCheck = 2 * time.Second
	// healthRepeat is within the 30 seconds for which the kubelet believes a report.
	healthRepeat = 20 * time.Second
)

// WatchHealthStatus implements [kubeletplugin.DRAPlugin].
func (p *Plugin) WatchHealthStatus(ctx context.Context, reports chan<- kubeletplugin.DeviceHealthReport) error {
	ticker := time.NewTicker(healthCheck)
	defer ticker.Stop()
	var sent []kubeletplugin.DeviceHealth
	var sentAt time.Time
	for {
		now := health(p.NodeName, p.Inventory.Stock(), p.Ledger.Claims())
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
		case <-ticker.C:
		case <-ctx.Done():
			return nil
		}
	}
}

// health calls a device unhealthy while a claim holds an offline CPU of it. The
// kubelet shows that to every pod on the device, so the message names the CPUs.
func health(pool string, stock *assign.Stock, claims []*ledger.Claim) []kubeletplugin.DeviceHealth {
	lost := map[string]mask.Set{}
	for _, device := range stock.Offer.Devices {
		lost[device.Name] = mask.Set{}
	}
	for _, claim := range claims {
		for i := range claim.Shares {
			share := &claim.Shares[i]
			lost[share.Device] = lost[share.Device].Union(share.CPUs.Minus(stock.Machine.CPUs))
		}
	}
	delete(lost, "") // the shares of recovered records
	var devices []kubeletplugin.DeviceHealth
	for _, name := range slices.Sorted(maps.Keys(lost)) {
		device := kubeletplugin.DeviceHealth{PoolName: pool, DeviceName: name, Health: kubeletplugin.HealthStatusHealthy}
		if cpus := lost[name]; !cpus.IsZero() {
			device.Health, device.Message = kubeletplugin.HealthStatusUnhealthy, fmt.Sprintf("held CPUs %s are offline", cpus)
		}
		devices = append(devices, device)
	}
	return devices
}

// ReportLostCPUs tells each claim which of its CPUs are offline, if any.
func (p *Plugin) ReportLostCPUs() {
	for _, record := range p.Ledger.Claims() {
		p.reportLostCPUs(record)
	}
}

func (p *Plugin) reportLostCPUs(record *ledger.Claim) {
	var message string
	if lost := record.CPUs().Minus(p.Inventory.Stock().Machine.CPUs); !lost.IsZero() {
		message = fmt.Sprintf("CPUs %s are offline; the claim gets them back if they return, or delete the pod to have others", lost)
	}
	p.Reporter.Set(record.UID, v1alpha1.ReasonCPUOffline, message)
}
