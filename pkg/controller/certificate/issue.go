package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	lifetime = 365 * 24 * time.Hour
	// renewBefore leaves months in which to notice that renewal fails.
	renewBefore = lifetime / 3
	// clockSkew is how far the API server's clock may be behind.
	clockSkew = time.Hour

	keyBundle = "ca.crt"
)

// credentials are the PEM contents of the Secret.
type credentials struct {
	certificate, key []byte
	// bundle holds the certificate and its predecessor, which other replicas go on
	// serving for a moment.
	bundle []byte
}

func credentialsIn(secret *corev1.Secret) credentials {
	return credentials{certificate: secret.Data[corev1.TLSCertKey], key: secret.Data[corev1.TLSPrivateKeyKey], bundle: secret.Data[keyBundle]}
}

func (c credentials) data() map[string][]byte {
	return map[string][]byte{corev1.TLSCertKey: c.certificate, corev1.TLSPrivateKeyKey: c.key, keyBundle: c.bundle}
}

// trustedAt reports whether a client with the bundle accepts the certificate for
// host at a time.
func (c credentials) trustedAt(host string, at time.Time) bool {
	pair, err := tls.X509KeyPair(c.certificate, c.key)
	return err == nil && c.trust(pair.Leaf, host, at)
}

func (c credentials) trust(leaf *x509.Certificate, host string, at time.Time) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.bundle)
	_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: at})
	return err == nil
}

// renewed returns credentials with a new key and a self-signed certificate.
func (c credentials) renewed(host string, now time.Time) (credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return c, fmt.Errorf("generate a key: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return c, fmt.Errorf("encode the key: %w", err)
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "dranuma-controller"},
		DNSNames:    []string{host},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return c, fmt.Errorf("sign a certificate for %s: %w", host, err)
	}
	next := credentials{
		certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	next.bundle = next.certificate
	if c.trustedAt(host, now) {
		next.bundle = slices.Concat(next.certificate, c.certificate)
	}
	return next, nil
}
