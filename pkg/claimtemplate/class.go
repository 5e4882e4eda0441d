package claimtemplate

import (
	"context"
	"fmt"

	resourceapi "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dranuma/dranuma/pkg/deviceclass"
)

// AsksForDriver is [deviceclass.Selects] for one way to meet a request. It reads the
// class if need be.
func AsksForDriver(ctx context.Context, classes client.Reader, option resourceapi.DeviceSubRequest) (bool, error) {
	name := option.DeviceClassName
	if deviceclass.Selects(name, option.Selectors) {
		return true, nil
	}
	var class resourceapi.DeviceClass
	if err := classes.Get(ctx, client.ObjectKey{Name: name}, &class); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read DeviceClass %q: %w", name, err)
	}
	return deviceclass.Selects(name, class.Spec.Selectors), nil
}
