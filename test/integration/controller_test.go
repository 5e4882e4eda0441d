package integration

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dranuma/dranuma/test/testbed/fakenode"
)

// TestController takes one cluster through the life of a controller, in order.
func TestController(t *testing.T) {
	t.Parallel()
	c := installController(t)
	t.Run("pods are restricted, and not the DaemonSet's", c.testPods)
	t.Run("only labelled pods need it", c.testDown)

	leader := c.start(t, "")
	eventually(t, leader.leads(1))
	follower := c.start(t, c.service)
	t.Run("a replica that does not lead serves", func(t *testing.T) {
		eventually(t, c.converts(t))
		must(t, follower.leads(0)())
		must(t, follower.shows("/metrics", "dranuma_controller_certificate_expiry_timestamp_seconds 1.")())
	})
	t.Run("replicas share a template", c.testDeployment)
	t.Run("a deleted template comes back", c.testRestoration)
	t.Run("a dry run and a refusal leave nothing", c.testNoTraces)
	t.Run("warnings reach kubectl", c.testWarnings)
	t.Run("validation", c.testValidation)
	t.Run("an upgrade keeps the certificate", c.testUpgrade)
	t.Run("a certificate in files is reloaded", c.testCertDir)

	leader.Stop()
	must(t, leader.Wait())
	eventually(t, follower.leads(1))
	t.Run("the next leader cleans up only its own", c.testCleanup)

	follower.Stop()
	c.start(t, c.service, "--node-allocatable-mapping")
	t.Run("with the mapping, CPUs move from the pod into its claim", func(t *testing.T) {
		eventually(t, c.converts(t))
		admitted, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Create(t.Context(), alignedPod("trial", "4"), dryRun)
		must(t, err)
		equal(t, "fewer than 4 CPUs requested", admitted.Spec.Containers[0].Resources.Requests.Cpu().CmpInt64(4) < 0, true)
		equal(t, "QoS class", admitted.Status.QOSClass, corev1.PodQOSGuaranteed)
	})
}

func (c *controlled) testPods(t *testing.T) {
	template := c.deployment.Spec.Template
	daemonSet, err := c.Client.AppsV1().DaemonSets(fakenode.Release).Get(t.Context(), fakenode.Release, metav1.GetOptions{})
	must(t, err)
	equal(t, "selected by the DaemonSet", labels.SelectorFromSet(daemonSet.Spec.Selector.MatchLabels).Matches(labels.Set(template.Labels)), false)

	n := newNode(t, c.Cluster, fakenode.Options{})
	_, err = c.Kubectl(t.Context(), "label", "namespace", n.Name, "pod-security.kubernetes.io/enforce=restricted")
	must(t, err)
	pods := c.Client.CoreV1().Pods(n.Name)
	eventually(t, func() error {
		if _, err := pods.Create(t.Context(), pod("lax", container("app")), dryRun); err == nil {
			return errors.New("the namespace is not restricted")
		}
		return nil
	})
	trial := &corev1.Pod{Name: "trial", Spec: template.Spec}
	trial.Spec.ServiceAccountName, trial.Spec.DeprecatedServiceAccount = "", ""
	_, err = pods.Create(t.Context(), trial, dryRun)
	must(t, err)
}

func (c *controlled) testDown(t *testing.T) {
	n := newNode(t, c.Cluster, fakenode.Options{})
	eventually(t, func() error {
		if err := c.converts(t)(); !apierrors.IsInternalError(err) {
			return errors.Join(errors.New("a labelled pod does not depend on the webhook"), err)
		}
		return nil
	})
	n.createPod(pod("unlabelled", container("app")))
	n.createClaim("ours", request("main", amounts{"cpu": "1"}))
	n.createClaim("theirs", requestFrom("gpu.example.com", "bandwidth"))
	// testValidation updates this one.
	_, err := c.Client.ResourceV1().DeviceClasses().Create(t.Context(), classOf("stored", `"threads": "Tight"`), metav1.CreateOptions{})
	must(t, err)
}

func (c *controlled) testUpgrade(t *testing.T) {
	stored := func() []byte {
		secret, err := c.Client.CoreV1().Secrets(fakenode.Release).Get(t.Context(), controllerName, metav1.GetOptions{})
		must(t, err)
		return secret.Data[corev1.TLSCertKey]
	}
	before := stored()
	c.upgrade(t, "--set=controller.replicas=3")
	equal(t, "the same certificate", len(before) > 0 && bytes.Equal(stored(), before), true)
	must(t, c.converts(t)())
}

func (c *controlled) testCertDir(t *testing.T) {
	dir := t.TempDir()
	issue := func(name string) {
		certificate, key, err := c.ServingCertificate(name)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, corev1.TLSPrivateKeyKey), key, 0o600))
		must(t, os.WriteFile(filepath.Join(dir, corev1.TLSCertKey), certificate, 0o600))
	}
	issue("first")
	r := c.start(t, "", "--cert-dir="+dir)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(c.CACertificate())
	eventually(t, func() error {
		issue("second") // a change before the watch has begun would wait for the next poll
		connection, err := tls.Dial("tcp", r.webhooks, &tls.Config{RootCAs: roots})
		if err != nil {
			return err
		}
		defer connection.Close()
		if name := connection.ConnectionState().PeerCertificates[0].Subject.CommonName; name != "second" {
			return errors.New("the replica serves the certificate " + name)
		}
		return nil
	})
}
