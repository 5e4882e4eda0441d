package controller

import (
	"context"
	"crypto/tls"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	webhookserver "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/dranuma/dranuma/api/v1alpha1"
	"github.com/dranuma/dranuma/pkg/controller/claimtemplate"
	"github.com/dranuma/dranuma/pkg/controller/gate"
	"github.com/dranuma/dranuma/pkg/controller/webhook"
)

// Run serves the admission webhooks. While this replica is the leader, Run also ungates the pods of AppGroups, and
// looks after the ResourceClaimTemplates of converted pods. The options must have passed [Options.Validate]. Run
// returns when ctx ends or the replica loses the leader's Lease. The process must then exit, because another replica
// may already be leading.
func Run(ctx context.Context, opts Options) error {
	log.SetLogger(klog.FromContext(ctx))
	live, err := client.New(opts.REST, client.Options{FieldOwner: "dranuma-controller"})
	if err != nil {
		return fmt.Errorf("create a client: %w", err)
	}
	certificates, err := newCertificateSource(opts, live)
	if err != nil {
		return err
	}
	mgr, err := newManager(opts, certificates)
	if err != nil {
		return fmt.Errorf("set up the controller: %w", err)
	}
	if err := mgr.Add(certificates); err != nil {
		return err
	}
	if err := addHTTP(mgr, opts.HTTPAddress, certificates); err != nil {
		return err
	}
	if err := addFeatures(ctx, mgr, opts, live); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(opts Options, certificates certificateSource) (manager.Manager, error) {
	host, port, err := opts.webhookHostPort()
	if err != nil {
		return nil, err
	}
	useCertificate := func(config *tls.Config) { config.GetCertificate = certificates.GetCertificate }
	return manager.New(opts.REST, manager.Options{
		LeaderElection:                opts.LeaderElect,
		LeaderElectionNamespace:       opts.Namespace,
		LeaderElectionID:              opts.Name,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: "0"}, // off, since addHTTP serves /metrics
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: {
				Label:     labels.Set{v1alpha1.LabelAlign: "true"}.AsSelector(),
				Transform: cache.TransformStripManagedFields(),
			},
			&resourceapi.ResourceClaimTemplate{}: {Label: claimtemplate.Labels().AsSelector()},
			// The cache starts to watch these when the webhook first reads them.
			&resourceapi.ResourceSlice{}: {
				Field:     fields.OneTermEqualSelector(resourceapi.ResourceSliceSelectorDriver, v1alpha1.DriverName),
				Transform: webhook.TrimSlice,
			},
		}},
		WebhookServer: webhookserver.NewServer(webhookserver.Options{
			Host:    host,
			Port:    port,
			TLSOpts: []func(*tls.Config){useCertificate},
		}),
	})
}

// addFeatures sets up conversion and validation, and also network-aware placement if opts.NetworkAware is set. It
// registers the webhooks of these features, and the loops that only the leader runs. The given client must read from
// the API server, and not from the manager's cache.
func addFeatures(ctx context.Context, mgr manager.Manager, opts Options, live client.Client) error {
	serve := func(path string, handler admission.Handler) {
		mgr.GetWebhookServer().Register(path, &admission.Webhook{Handler: handler})
	}
	templates := claimtemplate.Store{Client: live}
	serve("/align", webhook.Aligner{Options: opts.Conversion, Templates: templates, Slices: mgr.GetCache()})
	serve("/validate", webhook.Validator{Classes: live})
	if opts.NetworkAware {
		serve("/gate", admission.HandlerFunc(gate.Admit))
		if err := gate.AddReleaser(mgr, opts.Network); err != nil {
			return fmt.Errorf("set up network-aware placement: %w", err)
		}
	}
	return claimtemplate.AddReconciler(ctx, mgr, templates, opts.Conversion, opts.TemplateGracePeriod)
}
