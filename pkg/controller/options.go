package controller

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/dranuma/dranuma/pkg/convert"
	"github.com/dranuma/dranuma/pkg/network/gate"
)

// Options configure the controller.
type Options struct {
	REST *rest.Config
	// Name is that of the Service, the Secret, the Lease and the webhook configurations.
	Namespace, Name string
	WebhookAddress  string
	HTTPAddress     string
	// CertDir holds tls.crt and tls.key. If it is empty, the controller issues its own.
	CertDir     string
	LeaderElect bool
	Conversion  convert.Options
	// TemplateGracePeriod is how long a template outlives its last pod.
	TemplateGracePeriod time.Duration
	// NetworkAware turns on the placement of AppGroups, which Network configures.
	NetworkAware bool
	Network      gate.Options
}

// Validate reports options that could never work.
func (o Options) Validate() error {
	_, _, errs := o.webhookHostPort()
	if o.Namespace == "" || o.Name == "" {
		errs = errors.Join(errs, errors.New("the controller cannot find its objects; set --namespace and --name to those of its Service"))
	}
	if o.TemplateGracePeriod <= 0 {
		errs = errors.Join(errs, fmt.Errorf("--template-grace-period must be positive, such as 2m, and is %s", o.TemplateGracePeriod))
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
		return "", 0, fmt.Errorf("--webhook-address %q has no port from 1 to 65535; write one such as :9443", o.WebhookAddress)
	}
	return host, int(port), nil
}
