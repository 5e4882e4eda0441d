// Package controller wires up the optional cluster-wide part of the driver. Every
// replica serves the webhooks, and the leader runs the reconcilers.
package controller

import (
	"context"
	"crypto/tls"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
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
	"github.com/dranuma/dranuma/pkg/claimtemplate"
	"github.com/dranuma/dranuma/pkg/webhook"
)

// controller holds what its features share.
type controller struct {
	Options
	mgr manager.Manager
	// live reads from the API server, and not from the manager's cache.
	live client.Client
}

// Run works until ctx ends, or the replica loses the lead. The process must then
// exit, because the Lease is free for another.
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
	c := controller{Options: opts, mgr: mgr, live: live}
	if err := c.addHTTP(certificates); err != nil {
		return err
	}
	for _, addFeature := range []func(context.Context) error{c.addAlignment, c.addValidation, c.addNetwork} {
		if err := addFeature(ctx); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}

func newManager(opts Options, certificates certificateSource) (manager.Manager, error) {
	host, port, err := opts.webhookHostPort()
	if err != nil {
		return nil, err
	}
	return manager.New(opts.REST, manager.Options{
		LeaderElection:                opts.LeaderElect,
		LeaderElectionNamespace:       opts.Namespace,
		LeaderElectionID:              opts.Name,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metricsserver.Options{BindAddress: "0"}, // addHTTP serves them
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&corev1.Pod{}: {
				Label:     labels.Set{v1alpha1.LabelAlign: "true"}.AsSelector(),
				Transform: cache.TransformStripManagedFields(),
			},
			&resourceapi.ResourceClaimTemplate{}: {Label: claimtemplate.Labels().AsSelector()},
		}},
		WebhookServer: webhookserver.NewServer(webhookserver.Options{
			Host:    host,
			Port:    port,
			TLSOpts: []func(*tls.Config){func(config *tls.Config) { config.GetCertificate = certificates.GetCertificate }},
		}),
	})
}

func (c controller) addAlignment(ctx context.Context) error {
	templates := claimtemplate.Store{Client: c.live}
	c.serve("/align", webhook.Aligner{Options: c.Conversion, Templates: templates})
	return claimtemplate.Keep(ctx, c.mgr, templates, c.TemplateGracePeriod)
}

func (c controller) addValidation(context.Context) error {
	c.serve("/validate", webhook.Validator{Classes: c.live})
	return nil
}

func (c controller) serve(path string, handler admission.Handler) {
	c.mgr.GetWebhookServer().Register(path, &admission.Webhook{Handler: handler})
}
