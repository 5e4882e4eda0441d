package qos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/audit"
	"github.com/dranuma/dranuma/pkg/roster"
)

const evictTimeout = 10 * time.Second

var errOtherWork = errors.New("the pod has a container that does not run on reclaimed time")

// evictor evicts reclaimed pods. It runs beside the loop, which so never waits for
// the API server.
type evictor struct {
	opts    Options
	metrics *collector
	wanted  chan []*roster.Tenant
	// evicted has the UIDs of pods that may still be in their grace period.
	evicted []string
}

// request asks for the eviction of one of the tenants, unless one is under way.
func (e *evictor) request(tenants []*roster.Tenant) {
	select {
	case e.wanted <- tenants:
	default:
	}
}

func (e *evictor) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case tenants := <-e.wanted:
			e.evictOne(ctx, tenants)
		}
	}
}

// evictOne evicts the largest reclaimed pod that the API server lets go.
func (e *evictor) evictOne(ctx context.Context, tenants []*roster.Tenant) {
	logger := klog.FromContext(ctx)
	e.evicted = slices.DeleteFunc(e.evicted, func(uid string) bool {
		return !slices.ContainsFunc(tenants, func(t *roster.Tenant) bool { return t.UID == uid })
	})
	for _, tenant := range e.candidates(tenants) {
		pod := klog.KRef(tenant.Namespace, tenant.Name)
		switch err := e.evict(ctx, tenant); {
		case err == nil:
			logger.Info("Evicted a reclaimed pod", "pod", pod)
			e.evicted = append(e.evicted, tenant.UID)
			e.metrics.evictions.WithLabelValues("evicted").Inc()
			for _, claim := range tenant.Grants.Claims() {
				e.opts.Reporter.Warn(claim.UID, v1alpha1.ReasonEvicted,
					"pod "+tenant.Name+" is evicted, because it has only reclaimed CPUs and other pods have been short of memory for a while")
			}
			return
		case errors.Is(err, errOtherWork), apierrors.IsNotFound(err), apierrors.IsConflict(err):
			// A conflict means that the pod is gone, and another has its name.
		case apierrors.IsTooManyRequests(err):
			logger.Info("The eviction of a reclaimed pod was refused", "pod", pod, "reason", err)
			e.metrics.evictions.WithLabelValues("refused").Inc()
		default:
			logger.Error(err, "Cannot evict a reclaimed pod", "pod", pod)
			e.metrics.evictions.WithLabelValues("error").Inc()
			if ctx.Err() != nil || apierrors.ReasonForError(err) == metav1.StatusReasonUnknown && !apierrors.IsInternalError(err) {
				return // without an answer, the pod may be on its way out
			}
		}
	}
}

// candidates returns the running pods that may be evicted, the largest first.
func (e *evictor) candidates(tenants []*roster.Tenant) []*roster.Tenant {
	cgroups := e.opts.Node.Cgroups
	var candidates []*roster.Tenant
	sizes := map[string]int64{}
	for _, tenant := range tenants {
		if !tenant.Grants.Total().OnlyReclaimed() || slices.Contains(e.evicted, tenant.UID) {
			continue
		}
		if running, _ := cgroups.Populated(tenant.Path); running {
			candidates = append(candidates, tenant)
			sizes[tenant.UID], _ = cgroups.Limit(tenant.Path, "memory.current") // last, if unknown
		}
	}
	slices.SortStableFunc(candidates, func(a, b *roster.Tenant) int { return cmp.Compare(sizes[b.UID], sizes[a.UID]) })
	return candidates
}

func (e *evictor) evict(ctx context.Context, tenant *roster.Tenant) error {
	ctx, cancel := context.WithTimeout(ctx, evictTimeout)
	defer cancel()
	// A tenant has only the grants of containers that have started.
	pod, err := e.opts.Client.CoreV1().Pods(tenant.Namespace).Get(ctx, tenant.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !audit.OnlyReclaimed(pod, tenant.Grants) {
		return errOtherWork
	}
	// The typed client would sit out a refusal's Retry-After, ten times over.
	return e.opts.Client.CoreV1().RESTClient().Post().
		Namespace(tenant.Namespace).Resource("pods").Name(tenant.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			TypeMeta:      metav1.TypeMeta{APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction"},
			ObjectMeta:    metav1.ObjectMeta{Namespace: tenant.Namespace, Name: tenant.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(tenant.UID)},
		}).Do(ctx).Error()
}
