package main

import (
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeFlags holds the flags that say how to reach the API server.
type kubeFlags struct {
	kubeconfig string
	qps        float32
	burst      int
}

func (k *kubeFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&k.kubeconfig, "kubeconfig", "", "kubeconfig file; without one, the pod's service account is used")
	flags.Float32Var(&k.qps, "kube-api-qps", 100, "sustained requests per second to the API server")
	flags.IntVar(&k.burst, "kube-api-burst", 250, "requests that may exceed --kube-api-qps in a burst")
}

// config returns the client configuration from --kubeconfig, or from the pod's service account without that flag.
func (k *kubeFlags) config() (*rest.Config, error) {
	config, err := rest.InClusterConfig()
	if k.kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", k.kubeconfig)
	}
	if err != nil {
		return nil, fmt.Errorf("find the API server: %w; outside a pod, give a valid --kubeconfig", err)
	}
	config.QPS, config.Burst = k.qps, k.burst
	config.UserAgent = "dranuma/" + version
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return config, nil
}

func (k *kubeFlags) client() (*kubernetes.Clientset, error) {
	config, err := k.config()
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}
