package qos

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

const evictTimeout = 10 * time.Second

var errOtherWork = errors.New("the pod has a container that does not run on reclaimed time")

// evictor evicts reclaimed pods. It has a goroutine of its own, so that the QoS loop never waits for the API server.
type evictor struct {
	opts Options
	// requests carries eviction requests. Each request is a list of pods, of which at most one is evicted. The channel is
	// unbuffered, so a request is accepted only while the evictor is idle.
	requests chan []*roster.PodEntry
	// attempts counts the evictions that were tried, by result.
	attempts *prometheus.CounterVec
	// evicted has the UIDs of pods that were evicted and are still in the roster, as during their grace period. They
	// are not chosen again.
	evicted []string
}

func newEvictor(opts Options) *evictor {
	attempts := promauto.With(opts.Metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "dranuma_evictions_total", Help: "Attempts to evict a reclaimed pod, by result.",
	}, []string{"result"})
	return &evictor{opts: opts, requests: make(chan []*roster.PodEntry), attempts: attempts}
}

// request asks for one of the given pods to be evicted. It never blocks, and does nothing if an eviction is under way.
func (e *evictor) request(entries []*roster.PodEntry) {
	select {
	case e.requests <- entries:
	default:
	}
}

func (e *evictor) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case entries := <-e.requests:
			e.evictOne(ctx, entries)
		}
	}
}

// evictOne evicts at most one pod. It tries the reclaimed pods in order of their memory use, highest first, and goes on
// to the next pod if the API server refuses, as it does for a pod that a PodDisruptionBudget protects.
func (e *evictor) evictOne(ctx context.Context, entries []*roster.PodEntry) {
	logger := klog.FromContext(ctx)
	e.evicted = slices.DeleteFunc(e.evicted, func(uid string) bool {
		return !slices.ContainsFunc(entries, func(entry *roster.PodEntry) bool { return entry.UID == uid })
	})
	for _, entry := range e.candidates(entries) {
		pod := klog.KRef(entry.Namespace, entry.Name)
		switch err := e.evict(ctx, entry); {
		case err == nil:
			logger.Info("Evicted a reclaimed pod", "pod", pod)
			e.evicted = append(e.evicted, entry.UID)
			e.attempts.WithLabelValues("evicted").Inc()
			for _, claim := range entry.Grants.Claims() {
				e.opts.Reporter.EmitWarning(claim.UID, v1alpha1.ReasonEvicted, "pod "+entry.Name+" is evicted, "+
					"because it has only reclaimed CPUs and other pods have been short of memory for a while")
			}
			return
		case errors.Is(err, errOtherWork), apierrors.IsNotFound(err), apierrors.IsConflict(err):
			// Go on to the next pod, because this one does not qualify or is gone. A conflict means that a new pod has taken its
			// name.
		case apierrors.IsTooManyRequests(err):
			logger.Info("The eviction of a reclaimed pod was refused", "pod", pod, "reason", err)
			e.attempts.WithLabelValues("refused").Inc()
		default:
			logger.Error(err, "Cannot evict a reclaimed pod", "pod", pod)
			e.attempts.WithLabelValues("error").Inc()
			unanswered := apierrors.ReasonForError(err) == metav1.StatusReasonUnknown && !apierrors.IsInternalError(err)
			if unanswered || ctx.Err() != nil {
				return // stop: the eviction may have succeeded, so trying the next pod could evict two
			}
		}
	}
}

// candidates returns the running pods whose grants are all reclaimed time, and that have not been evicted yet. The pod
// that uses the most memory comes first.
func (e *evictor) candidates(entries []*roster.PodEntry) []*roster.PodEntry {
	cgroups := e.opts.Host.Cgroups
	var candidates []*roster.PodEntry
	sizes := map[string]int64{}
	for _, entry := range entries {
		if !entry.Grants.Total().OnlyReclaimed() || slices.Contains(e.evicted, entry.UID) {
			continue
		}
		if running, _ := cgroups.Populated(entry.Path); running {
			candidates = append(candidates, entry)
			sizes[entry.UID], _ = cgroups.Limit(entry.Path, "memory.current") // 0 if unknown, which sorts last
		}
	}
	slices.SortStableFunc(candidates, func(a, b *roster.PodEntry) int { return cmp.Compare(sizes[b.UID], sizes[a.UID]) })
	return candidates
}

// evict asks the API server to evict a pod. It returns errOtherWork, and evicts nothing, if the pod's spec has a
// container that does not run on reclaimed time.
func (e *evictor) evict(ctx context.Context, entry *roster.PodEntry) error {
	ctx, cancel := context.WithTimeout(ctx, evictTimeout)
	defer cancel()
	// Check the pod's spec too, because the roster knows only the containers that have started with a claim.
	pod, err := e.opts.Client.CoreV1().Pods(entry.Namespace).Get(ctx, entry.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if !status.OnlyReclaimed(pod, entry.Grants) {
		return errOtherWork
	}
	// This uses the REST client to turn retries off. After a refusal, the typed client would wait for the server's
	// Retry-After and try again, ten times.
	return e.opts.Client.CoreV1().RESTClient().Post().
		Namespace(entry.Namespace).Resource("pods").Name(entry.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			APIVersion: policyv1.SchemeGroupVersion.String(), Kind: "Eviction",
			Namespace: entry.Namespace, Name: entry.Name,
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(entry.UID)},
		}).Do(ctx).Error()
}
