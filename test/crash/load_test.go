package crash

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

const (
	namespace = metav1.NamespaceDefault
	// patience bounds every wait. It only ends a test that would hang.
	patience = time.Minute
	// maxCPUs keeps the claims of all workers and holders just within the devices,
	// so that a freed CPU is soon taken again.
	maxCPUs = 3
)

// load plays the scheduler and the kubelet.
type load struct {
	client  kubernetes.Interface
	node    *fakenode.Node
	witness *witness
}

// retry calls attempt until it succeeds, as the kubelet would.
func retry(ctx context.Context, pause time.Duration, attempt func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pause):
		}
	}
}

// cycle takes one claim from its creation to its deletion.
func (l *load) cycle(ctx context.Context, random *rand.Rand, numaNode int) error {
	cpus, hold, impatient := 1+random.IntN(maxCPUs), time.Duration(random.IntN(50))*time.Millisecond, random.IntN(4) == 0
	claim, err := l.allocate(ctx, numaNode, cpus, nil)
	if err != nil {
		return err
	}
	// A pod can be deleted after a prepare that failed, or that was never answered.
	if !impatient || l.prepare(ctx, claim) == nil {
		if _, err := l.place(ctx, claim, cpus); err != nil {
			return err
		}
		time.Sleep(hold)
		if _, err := l.place(ctx, claim, cpus); err != nil {
			return err
		}
	}
	l.witness.forget(claim.UID)
	if err := retry(ctx, 50*time.Millisecond, func() error { return l.witness.observe(l.node.Kubelet.Unprepare(ctx, claim)) }); err != nil {
		return err
	}
	l.witness.finish()
	return l.client.ResourceV1().ResourceClaims(namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{})
}

func (l *load) prepare(ctx context.Context, claim *resourceapi.ResourceClaim) error {
	answers, err := l.node.Kubelet.Prepare(ctx, claim)
	if err == nil {
		err = answers[0].Err
	}
	return l.witness.observe(err)
}

var cpusVariable = regexp.MustCompile(v1alpha1.EnvCPUs + `=([\d,-]+)`)

// place prepares a claim, and tells the witness what a container would get.
func (l *load) place(ctx context.Context, claim *resourceapi.ResourceClaim, want int) (mask.Set, error) {
	if err := retry(ctx, 50*time.Millisecond, func() error { return l.prepare(ctx, claim) }); err != nil {
		return mask.Set{}, err
	}
	spec, err := os.ReadFile(filepath.Join(l.node.Paths.CDI, v1alpha1.DriverName+"_claim_"+string(claim.UID)+".json"))
	match := cpusVariable.FindSubmatch(spec)
	if match == nil {
		return mask.Set{}, errors.Join(fmt.Errorf("prepared claim %s has the CDI spec %q", claim.UID, spec), err)
	}
	cpus := mask.MustParse(string(match[1]))
	if cpus.Len() != want {
		return cpus, fmt.Errorf("claim %s has CPUs %s, want %d", claim.UID, cpus, want)
	}
	return cpus, l.witness.acknowledge(claim.UID, cpus)
}

// allocate creates a claim, and writes the status that the scheduler would.
func (l *load) allocate(ctx context.Context, numaNode, cpus int, consumer *corev1.Pod) (*resourceapi.ResourceClaim, error) {
	claims := l.client.ResourceV1().ResourceClaims(namespace)
	amounts := map[resourceapi.QualifiedName]resource.Quantity{v1alpha1.CapacityCPU: *resource.NewQuantity(int64(cpus), resource.DecimalSI)}
	claim := &resourceapi.ResourceClaim{Name: string(uuid.NewUUID())}
	if consumer != nil {
		claim.Name = consumer.Name
	}
	claim.Spec.Devices.Requests = []resourceapi.DeviceRequest{{Name: "main", Exactly: &resourceapi.ExactDeviceRequest{
		DeviceClassName: v1alpha1.DriverName, Capacity: &resourceapi.CapacityRequirements{Requests: amounts},
	}}}
	claim, err := claims.Create(ctx, claim, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	claim.Status.Allocation = &resourceapi.AllocationResult{Devices: resourceapi.DeviceAllocationResult{Results: []resourceapi.DeviceRequestAllocationResult{{
		Request: "main", Driver: v1alpha1.DriverName, Pool: l.node.Name, Device: fmt.Sprint("numa", numaNode),
		ShareID: new(uuid.NewUUID()), ConsumedCapacity: amounts,
	}}}}
	// Without this, the daemon may not write the claim's status.
	claim.Status.Allocation.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{l.node.Name}}},
	}}}
	if consumer != nil {
		claim.Status.ReservedFor = []resourceapi.ResourceClaimConsumerReference{{Resource: "pods", Name: consumer.Name, UID: consumer.UID}}
	}
	return claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
}
