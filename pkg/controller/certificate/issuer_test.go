package certificate

import (
	"crypto/x509"
	"testing"
	"time"

	admissionapi "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

const day = 24 * time.Hour

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func emptySecret() *corev1.Secret {
	return &corev1.Secret{Namespace: "system", Name: "hooks"}
}

// replicas returns two issuers on a cluster where the chart has just been installed.
func replicas() (a, b *Issuer) {
	meta := metav1.ObjectMeta{Name: "hooks"}
	api := fake.NewClientBuilder().WithObjects(emptySecret(),
		&admissionapi.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionapi.MutatingWebhook{{Name: "a"}, {Name: "b"}}},
		&admissionapi.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionapi.ValidatingWebhook{{Name: "c"}}},
	).Build()
	return &Issuer{Client: api, Namespace: "system", Name: "hooks"}, &Issuer{Client: api, Namespace: "system", Name: "hooks"}
}

// served returns the certificate that an issuer serves. It fails the test unless the caBundle
// of every webhook trusts that certificate.
func served(t *testing.T, i *Issuer, now time.Time) *x509.Certificate {
	t.Helper()
	pair, err := i.GetCertificate(nil)
	must(t, err)
	for _, configuration := range []client.Object{&admissionapi.MutatingWebhookConfiguration{}, &admissionapi.ValidatingWebhookConfiguration{}} {
		must(t, i.Client.Get(t.Context(), client.ObjectKey{Name: i.Name}, configuration))
		for _, config := range clientConfigs(configuration) {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(config.CABundle)
			_, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: "hooks.system.svc", Roots: roots, CurrentTime: now})
			must(t, err)
		}
	}
	return pair.Leaf
}

func TestEveryReplicaStaysTrustedThroughRenewals(t *testing.T) {
	a, b := replicas()
	start := time.Now()
	must(t, b.sync(t.Context(), start))
	serials := map[string]bool{}
	for now := start; now.Before(start.Add(1000 * day)); now = now.Add(25 * day) {
		for _, i := range []*Issuer{a, b} {
			must(t, i.sync(t.Context(), now))
			serials[served(t, a, now).SerialNumber.String()] = true
			if left := served(t, b, now).NotAfter.Sub(now); left < 90*day {
				t.Fatalf("a certificate is served with %s left", left)
			}
		}
	}
	if len(serials) != 4 {
		t.Errorf("got %d certificates in 1,000 days, want 4", len(serials))
	}
}

func TestUselessCertificateIsReplacedAtOnce(t *testing.T) {
	for _, test := range []struct {
		name   string
		later  time.Duration
		damage func(data map[string][]byte)
	}{
		{"expired while no replica ran", 400 * day, func(map[string][]byte) {}},
		{"emptied", 0, func(data map[string][]byte) { clear(data) }},
		{"broken key", 0, func(data map[string][]byte) { data[corev1.TLSPrivateKeyKey] = []byte("junk") }},
		{"lost bundle", 0, func(data map[string][]byte) { delete(data, keyBundle) }},
	} {
		t.Run(test.name, func(t *testing.T) {
			i, _ := replicas()
			now := time.Now()
			must(t, i.sync(t.Context(), now))
			first := served(t, i, now)

			secret := emptySecret()
			must(t, i.Client.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
			test.damage(secret.Data)
			must(t, i.Client.Update(t.Context(), secret))
			now = now.Add(test.later)
			must(t, i.sync(t.Context(), now))
			if served(t, i, now).Equal(first) {
				t.Error("the certificate is the same")
			}
		})
	}
}

func TestLostSecretIsReportedAndTheCertificateKept(t *testing.T) {
	i, other := replicas()
	must(t, i.sync(t.Context(), time.Now()))
	must(t, i.Client.Delete(t.Context(), emptySecret()))
	if i.sync(t.Context(), time.Now()) == nil {
		t.Error("got no error")
	}
	served(t, i, time.Now())
	if _, err := other.GetCertificate(nil); err == nil {
		t.Error("a replica that never read the Secret has a certificate")
	}
}
