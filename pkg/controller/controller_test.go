package controller

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
	"time"
)

func TestOptionsNameTheFlagToFix(t *testing.T) {
	for _, test := range []struct {
		name   string
		change func(*Options)
		want   string
	}{
		{"no namespace", func(o *Options) { o.Namespace = "" }, "--namespace"},
		{"a bare port", func(o *Options) { o.WebhookAddress = "9443" }, "--webhook-address"},
		{"port zero", func(o *Options) { o.WebhookAddress = ":0" }, "--webhook-address"},
		{"a port out of range", func(o *Options) { o.WebhookAddress = ":65536" }, "--webhook-address"},
		{"no grace", func(o *Options) { o.TemplateGracePeriod = 0 }, "--template-grace-period"},
		{"no time to steer a pod", func(o *Options) { o.NetworkAware = true }, "--network-timeout"},
		{"no topology", func(o *Options) { o.NetworkAware, o.Network.Timeout = true, time.Minute }, "--network-topology"},
	} {
		t.Run(test.name, func(t *testing.T) {
			opts := Options{Namespace: "system", Name: "hooks", WebhookAddress: "[::1]:9443", TemplateGracePeriod: time.Minute}
			if err := opts.Validate(); err != nil {
				t.Fatal(err)
			}
			test.change(&opts)
			if err := opts.Validate(); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error about %s", err, test.want)
			}
		})
	}
}

// endingAt is a certificateSource whose certificate expires at the given time, and is never
// renewed.
type endingAt time.Time

func (endingAt) Start(context.Context) error { return nil }

func (e endingAt) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return &tls.Certificate{Leaf: &x509.Certificate{NotAfter: time.Time(e)}}, nil
}

func TestOnlyAnExpiredCertificateIsAnError(t *testing.T) {
	for _, left := range []time.Duration{time.Hour, -time.Hour} {
		end := time.Now().Add(left)
		if got, err := expiry(endingAt(end)); !got.Equal(end) || (err != nil) != (left < 0) {
			t.Errorf("with %s left, got %s and %v", left, got, err)
		}
	}
}
