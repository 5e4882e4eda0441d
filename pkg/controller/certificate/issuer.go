// Package certificate gives the webhooks a serving certificate on clusters that
// have nothing to issue one.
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

// Issuer keeps a self-signed certificate in a Secret, renews it, and has the API
// server trust it. Every replica runs one; of those that write the Secret at once,
// the first wins.
type Issuer struct {
	// Client must have no cache, since it may read only objects of one name.
	Client client.Client
	// Name is that of the Service, the Secret and both webhook configurations.
	Namespace, Name string

	serving atomic.Pointer[tls.Certificate]
}

// GetCertificate is for [tls.Config].
func (i *Issuer) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if serving := i.serving.Load(); serving != nil {
		return serving, nil
	}
	return nil, errors.New("there is no serving certificate yet; the log says why")
}

// NeedLeaderElection tells a manager to start the Issuer in every replica.
func (*Issuer) NeedLeaderElection() bool { return false }

// Start works until ctx ends.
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
	changedMutating, errMutating := i.inject(ctx, &mutating, current.bundle)
	changedValidating, errValidating := i.inject(ctx, &validating, current.bundle)
	if err := errors.Join(errMutating, errValidating); err != nil {
		return err
	}
	// The API server takes a moment to learn a new bundle, and the old certificate bridges it.
	if old := i.serving.Load(); (changedMutating || changedValidating) && old != nil && current.trust(old.Leaf, host, now) {
		return nil
	}
	pair, err := tls.X509KeyPair(current.certificate, current.key)
	if err != nil {
		return fmt.Errorf("load the certificate: %w", err)
	}
	i.serving.Store(&pair)
	return nil
}

// load returns the Secret's credentials, which it replaces if they are missing,
// damaged or old.
func (i *Issuer) load(ctx context.Context, host string, now time.Time) (credentials, error) {
	key := client.ObjectKey{Namespace: i.Namespace, Name: i.Name}
	var secret corev1.Secret
	if err := i.Client.Get(ctx, key, &secret); err != nil {
		return credentials{}, fmt.Errorf("read Secret %s, which the chart creates: %w", key, err)
	}
	current := credentialsIn(&secret)
	if current.trustedAt(host, now) && current.trustedAt(host, now.Add(renewBefore)) {
		return current, nil
	}
	next, err := current.renewed(host, now)
	if err != nil {
		return credentials{}, err
	}
	secret.Data = next.data()
	if err := i.Client.Update(ctx, &secret); err != nil {
		return credentials{}, fmt.Errorf("write Secret %s: %w", key, err)
	}
	klog.FromContext(ctx).Info("Issued a certificate", "host", host, "expires", now.Add(lifetime))
	return next, nil
}

// inject reads a configuration, and gives each of its webhooks the bundle.
func (i *Issuer) inject(ctx context.Context, configuration client.Object, bundle []byte) (changed bool, err error) {
	if err := i.Client.Get(ctx, client.ObjectKey{Name: i.Name}, configuration); err != nil {
		return false, fmt.Errorf("read a webhook configuration, which the chart creates: %w", err)
	}
	patch := client.StrategicMergeFrom(configuration.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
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
