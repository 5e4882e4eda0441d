package controller

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/dranuma/dranuma/pkg/controller/gate"
	"github.com/dranuma/dranuma/pkg/convert"
)

// Options configure the controller.
type Options struct {
	REST *rest.Config
	// Namespace is the namespace of the controller's Service, Secret and Lease.
	Namespace string
	// Name is the name of the controller's Service, Secret, Lease and webhook configurations.
	Name           string
	WebhookAddress string
	HTTPAddress    string
	// CertDir is the directory with the webhooks' serving certificate, as tls.crt and tls.key. If CertDir is empty, the
	// controller issues its own certificate.
	CertDir     string
	LeaderElect bool
	Conversion  convert.Options
	// TemplateGracePeriod is how long a ResourceClaimTemplate is kept after the last pod that
	// needs it has ended.
	TemplateGracePeriod time.Duration
	// NetworkAware turns on network-aware placement. The field Network is ignored without it.
	NetworkAware bool
	Network      gate.Options
}

// Validate returns an error for every option that could never work, naming the flag to
// correct.
func (o Options) Validate() error {
	_, _, errs := o.webhookHostPort()
	if o.Namespace == "" || o.Name == "" {
		errs = errors.Join(errs, errors.New("the controller cannot find its objects; "+
			"set --namespace and --name to those of its Service"))
	}
	if o.TemplateGracePeriod <= 0 {
		errs = errors.Join(errs,
			fmt.Errorf("--template-grace-period must be positive, such as 2m, and is %s", o.TemplateGracePeriod))
	}
	if o.NetworkAware {
		errs = errors.Join(errs, o.Network.Validate())
	}
	return errs
}

func (o Options) webhookHostPort() (string, int, error) {
	host, text, errSplit := net.SplitHostPort(o.WebhookAddress)
	port, errPort := strconv.ParseUint(text, 10, 16)
	if errSplit != nil || errPort != nil || port == 0 {
		return "", 0, fmt.Errorf("--webhook-address %q has no port from 1 to 65535; write one such as :9443",
			o.WebhookAddress)
	}
	return host, int(port), nil
}
