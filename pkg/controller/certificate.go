package controller

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/pkg/controller/certificate"
)

// certificateSource supplies the webhooks' serving certificate, and keeps it up to date while
// Start runs.
type certificateSource interface {
	Start(context.Context) error
	GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

func newCertificateSource(opts Options, live client.Client) (certificateSource, error) {
	if opts.CertDir == "" {
		return &certificate.Issuer{Client: live, Namespace: opts.Namespace, Name: opts.Name}, nil
	}
	watcher, err := certwatcher.New(filepath.Join(opts.CertDir, "tls.crt"), filepath.Join(opts.CertDir, "tls.key"))
	if err != nil {
		const advice = "put tls.crt and tls.key into --cert-dir, or leave that flag out"
		return nil, fmt.Errorf("load the certificate: %w; %s", err, advice)
	}
	return watcher, nil
}

// expiry returns when the serving certificate expires, or the Unix epoch if there is no
// certificate. It also returns an error if the certificate is missing or has expired.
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
