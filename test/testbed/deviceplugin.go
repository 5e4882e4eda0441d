package testbed

import (
	"context"
	"fmt"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deviceplugin "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"

	"github.com/dranuma/dranuma/deployments/image"
	"github.com/dranuma/dranuma/test/testbed/programs"
)

const devicePluginImage = "localhost/deviceplugin:test"

// StartDevicePlugin runs test/deviceplugin in a pod of a namespace, with one device of a resource on each of the given
// NUMA nodes. It does not wait for the pod.
func (c *Cluster) StartDevicePlugin(ctx context.Context, namespace, resource string, numaNodes ...int) error {
	program, err := image.Compile(ctx, programs.Root(), "./test/deviceplugin", guestArch)
	if err != nil {
		return err
	}
	err = c.ImportImage(ctx, image.Image{
		Reference: devicePluginImage, Arch: guestArch,
		Config: v1.Config{Entrypoint: []string{"/deviceplugin"}}, Executables: map[string][]byte{"deviceplugin": program},
	})
	if err != nil {
		return err
	}
	args := []string{resource}
	for _, id := range numaNodes {
		args = append(args, fmt.Sprint(id))
	}
	sockets := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: deviceplugin.DevicePluginPath}}
	_, err = c.Client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{
		Name: "plugin-" + path.Base(resource),
		Spec: corev1.PodSpec{
			Volumes: []corev1.Volume{{Name: "sockets", VolumeSource: sockets}},
			Containers: []corev1.Container{{
				Name: "plugin", Image: devicePluginImage, Args: args,
				VolumeMounts: []corev1.VolumeMount{{Name: "sockets", MountPath: deviceplugin.DevicePluginPath}},
			}},
		},
	}, metav1.CreateOptions{})
	return err
}
