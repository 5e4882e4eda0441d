package controlplane

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	// KubeconfigFile is the administrator's kubeconfig, within Options.Dir.
	KubeconfigFile = "kubeconfig"

	caFile          = "ca.crt"
	servingCertFile = "apiserver.crt"
	servingKeyFile  = "apiserver.key"

	adminGroup = "system:masters"
)

// CACertificate returns, in PEM, the certificate that signs all others.
func (c *ControlPlane) CACertificate() []byte {
	return encodeCertificate(c.authority.certificate.Raw)
}

// ServingCertificate returns a PEM key pair for a server on 127.0.0.1.
func (c *ControlPlane) ServingCertificate(name string) (certificate, key []byte, err error) {
	return c.authority.issue(name)
}

// KubeconfigFor returns a kubeconfig for a user who reaches the API server at
// the URL server.
func (c *ControlPlane) KubeconfigFor(server, user string, groups ...string) ([]byte, error) {
	certificate, key, err := c.authority.issue(user, groups...)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s: %w", user, err)
	}
	const name = "dranuma-testbed"
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: c.CACertificate()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {ClientCertificateData: certificate, ClientKeyData: key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

func (c *ControlPlane) writeCredentials() (err error) {
	if c.authority, err = newAuthority(); err != nil {
		return fmt.Errorf("create the certificate authority: %w", err)
	}
	// The API server also uses this certificate as a client of the kubelet, which needs
	// the administrators' group.
	certificate, key, err := c.authority.issue(apiServer, adminGroup)
	if err != nil {
		return fmt.Errorf("issue the serving certificate: %w", err)
	}
	kubeconfig, err := c.KubeconfigFor(loopbackURL("https", c.Port), "admin", adminGroup)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(c.path(caFile), c.CACertificate(), 0o600),
		os.WriteFile(c.path(servingCertFile), certificate, 0o600),
		os.WriteFile(c.path(servingKeyFile), key, 0o600),
		os.WriteFile(c.path(KubeconfigFile), kubeconfig, 0o600),
	)
}

// authority is a certificate authority whose key exists only in memory.
type authority struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority() (*authority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	config := cert.Config{CommonName: "dranuma-testbed", NotBefore: time.Now().Add(-time.Hour)}
	certificate, err := cert.NewSelfSignedCACert(config, key)
	if err != nil {
		return nil, err
	}
	return &authority{certificate: certificate, key: key}, nil
}

// issue returns a PEM key pair that identifies a client, and that is also
// valid for serving on the API server's addresses.
func (a *authority) issue(user string, groups ...string) (certificate, key []byte, err error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		NotBefore:   a.certificate.NotBefore,
		NotAfter:    a.certificate.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.ParseIP(ServiceIP)},
	}, a.certificate, private.Public(), a.key)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(private)
	return encodeCertificate(der), key, err
}

func encodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})
}
