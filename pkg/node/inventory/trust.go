package inventory

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

// trustClusterCA returns the TLS settings for a kubelet with serverTLSBootstrap, whose certificate
// is signed by the cluster's CA and names the Node's addresses. The certificate is verified even if
// the client's config skips verification.
func trustClusterCA(cluster *rest.Config) (*tls.Config, error) {
	var roots *x509.CertPool
	var err error
	switch {
	case len(cluster.CAData) > 0:
		roots, err = cert.NewPoolFromBytes(cluster.CAData)
	case cluster.CAFile != "":
		roots, err = cert.NewPool(cluster.CAFile)
	default:
		err = errors.New("the client has none")
	}
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// trustSelfSigned returns the TLS settings for a kubelet that made its own certificate. Such a
// certificate has only the host's name, so the name to expect is taken from the certificate file
// and not from the address that is dialled.
func trustSelfSigned(kubeletRoot string) (*tls.Config, error) {
	path := filepath.Join(kubeletRoot, "pki", "kubelet.crt")
	chain, err := cert.CertsFromFile(path)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	leaf := chain[0]
	config.RootCAs.AddCert(leaf)
	switch {
	case len(leaf.DNSNames) > 0:
		config.ServerName = leaf.DNSNames[0]
	case len(leaf.IPAddresses) > 0:
		config.ServerName = leaf.IPAddresses[0].String()
	default:
		return nil, fmt.Errorf("%s names no host", path)
	}
	return config, nil
}
