package controller

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/pkg/certificate"
)

// certificateSource has the current serving certificate, once it is started.
type certificateSource interface {
	Start(context.Context) error
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

func newCertificateSource(opts Options, live client.Client) (certificateSource, error) {
	if opts.CertDir == "" {
		return &certificate.Issuer{Client: live, Namespace: opts.Namespace, Name: opts.Name}, nil
	}
	watcher, err := certwatcher.New(filepath.Join(opts.CertDir, corev1.TLSCertKey), filepath.Join(opts.CertDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("load the certificate: %w; put tls.crt and tls.key into --cert-dir, or leave that flag out", err)
	}
	return watcher, nil
}

// expiry returns when the current certificate ends, and an error if it is of no use now.
func expiry(source certificateSource) (time.Time, error) {
	current, err := source.GetCertificate(nil)
	if err != nil {
		return time.Unix(0, 0), err
	}
	end := current.Leaf.NotAfter
	if time.Now().After(end) {
		return end, fmt.Errorf("the serving certificate expired at %s; see why it is not renewed", end.Format(time.RFC3339))
	}
	return end, nil
}
