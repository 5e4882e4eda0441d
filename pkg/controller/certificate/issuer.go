// Package certificate issues and renews the webhooks' serving certificate, for clusters that
// do not use cert-manager.
package certificate

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	admissionapi "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	period      = 10 * time.Second
	retryPeriod = time.Second
)

// Issuer keeps a self-signed certificate in a Secret, renews it, and writes it to the caBundle
// of the webhook configurations so that the API server trusts it. Every replica runs an
// Issuer. If several write the Secret at once, the first write wins and the other replicas
// adopt it.
type Issuer struct {
	// Client must have no cache. A cache would list and watch, and RBAC lets the controller read the Secret and the
	// webhook configurations only by name.
	Client client.Client
	// Namespace is the namespace of the controller's Service and Secret.
	Namespace string
	// Name is the name of the controller's Service, its Secret and both webhook configurations.
	Name string

	serving atomic.Pointer[tls.Certificate]
}

// GetCertificate returns the certificate to serve, for use in a [tls.Config]. It fails until
// [Issuer.Start] has loaded or issued a certificate.
func (i *Issuer) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := i.serving.Load(); serving != nil {
		return serving, nil
	}
	return nil, errors.New("there is no serving certificate yet; the log says why")
}

// NeedLeaderElection tells a manager to start the Issuer in every replica.
func (*Issuer) NeedLeaderElection() bool { return false }

// Start keeps the certificate up to date until ctx ends. After a failure it logs the error and tries again, so it
// always returns nil.
func (i *Issuer) Start(ctx context.Context) error {
	for {
		wait := period
		if err := i.sync(ctx, time.Now()); err != nil {
			wait = retryPeriod
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "Cannot keep the webhooks' certificate up to date")
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

func (i *Issuer) sync(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	host := fmt.Sprintf("%s.%s.svc", i.Name, i.Namespace)
	current, err := i.load(ctx, host, now)
	if err != nil {
		return err
	}
	var mutating admissionapi.MutatingWebhookConfiguration
	var validating admissionapi.ValidatingWebhookConfiguration
	changedMutating, errMutating := i.inject(ctx, &mutating, current[keyBundle])
	changedValidating, errValidating := i.inject(ctx, &validating, current[keyBundle])
	if err := errors.Join(errMutating, errValidating); err != nil {
		return err
	}
	// The API server takes a moment to notice a new caBundle, and would reject a new certificate meanwhile. So if the
	// caBundle has just changed, keep serving the old certificate until the next call of sync.
	bundleIsNew := changedMutating || changedValidating
	if old := i.serving.Load(); bundleIsNew && old != nil && current.trust(old.Leaf, host, now) {
		return nil
	}
	pair, err := current.keyPair()
	if err != nil {
		return fmt.Errorf("load the certificate: %w", err)
	}
	i.serving.Store(&pair)
	return nil
}

// load returns the certificate, key and CA bundle in the controller's Secret. If they are missing, damaged or due for
// renewal, it first writes new ones to the Secret.
func (i *Issuer) load(ctx context.Context, host string, now time.Time) (credentials, error) {
	key := client.ObjectKey{Namespace: i.Namespace, Name: i.Name}
	var secret corev1.Secret
	if err := i.Client.Get(ctx, key, &secret); err != nil {
		return nil, fmt.Errorf("read Secret %s, which the chart creates: %w", key, err)
	}
	current := credentials(secret.Data)
	if current.trustedAt(host, now) && current.trustedAt(host, now.Add(renewBefore)) {
		return current, nil
	}
	next, err := current.renewed(host, now)
	if err != nil {
		return nil, err
	}
	secret.Data = next
	if err := i.Client.Update(ctx, &secret); err != nil {
		return nil, fmt.Errorf("write Secret %s: %w", key, err)
	}
	klog.FromContext(ctx).Info("Issued a certificate", "host", host, "expires", now.Add(lifetime))
	return next, nil
}

// inject sets the CA bundle of every webhook in one of the controller's two webhook configurations. It reports whether
// anything changed. The caller passes an empty MutatingWebhookConfiguration or ValidatingWebhookConfiguration, to say
// which of the two to patch.
func (i *Issuer) inject(ctx context.Context, configuration client.Object, bundle []byte) (changed bool, err error) {
	if err := i.Client.Get(ctx, client.ObjectKey{Name: i.Name}, configuration); err != nil {
		return false, fmt.Errorf("read a webhook configuration, which the chart creates: %w", err)
	}
	original := configuration.DeepCopyObject().(client.Object)
	patch := client.StrategicMergeFrom(original, client.MergeFromWithOptimisticLock{})
	for _, config := range clientConfigs(configuration) {
		changed = changed || !bytes.Equal(config.CABundle, bundle)
		config.CABundle = bundle
	}
	if !changed {
		return false, nil
	}
	if err := i.Client.Patch(ctx, configuration, patch); err != nil {
		return false, fmt.Errorf("set the caBundle of a webhook configuration: %w", err)
	}
	return true, nil
}

func clientConfigs(configuration client.Object) (configs []*admissionapi.WebhookClientConfig) {
	switch c := configuration.(type) {
	case *admissionapi.MutatingWebhookConfiguration:
		for i := range c.Webhooks {
			configs = append(configs, &c.Webhooks[i].ClientConfig)
		}
	case *admissionapi.ValidatingWebhookConfiguration:
		for i := range c.Webhooks {
			configs = append(configs, &c.Webhooks[i].ClientConfig)
		}
	}
	return configs
}
