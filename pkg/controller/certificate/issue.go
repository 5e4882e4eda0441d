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
	// renewBefore is how long before its expiry a certificate is replaced. It leaves an admin
	// months in which to notice that renewal fails.
	renewBefore = lifetime / 3
	// clockSkew backdates a new certificate, in case the API server's clock is behind.
	clockSkew = time.Hour

	keyBundle = "ca.crt"
)

// credentials are the data of the Secret that holds the webhooks' serving certificate. There are three entries, all in
// PEM: the certificate, its private key, and the CA bundle that the API server should trust. After a renewal, the
// bundle also has the previous certificate if that is still valid, because other replicas go on serving it until they
// next read the Secret.
type credentials map[string][]byte

func (c credentials) keyPair() (tls.Certificate, error) {
	return tls.X509KeyPair(c[corev1.TLSCertKey], c[corev1.TLSPrivateKeyKey])
}

// trustedAt reports whether c's certificate would be valid for host at the given time, for a client that trusts c's CA
// bundle. It returns false if the certificate does not match c's private key.
func (c credentials) trustedAt(host string, at time.Time) bool {
	pair, err := c.keyPair()
	return err == nil && c.trust(pair.Leaf, host, at)
}

func (c credentials) trust(leaf *x509.Certificate, host string, at time.Time) bool {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c[keyBundle])
	_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: at})
	return err == nil
}

// renewed returns credentials with a new key and a new self-signed certificate for host.
func (c credentials) renewed(host string, now time.Time) (credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("generate a key: %w", err)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, fmt.Errorf("encode the key: %w", err)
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
		return nil, fmt.Errorf("sign a certificate for %s: %w", host, err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	bundle := certificate
	if c.trustedAt(host, now) {
		bundle = slices.Concat(certificate, c[corev1.TLSCertKey])
	}
	return credentials{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: keyPEM, keyBundle: bundle}, nil
}
