package roster

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/atomicfile"
	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/hugepage"
)

// Tenant is a pod that has started a container with a claim.
type Tenant struct {
	cgroup.Pod
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Grants outlast the containers that brought them, so that the pod's
	// cgroup does not change between an init container and the app.
	Grants grant.Set `json:"grants"`
	// SpecHugepages holds the pod's hugetlb limits from before the driver
	// first raised them.
	SpecHugepages hugepage.Amounts `json:"specHugepages,omitempty"`
	// SpecQuota is the pod's CFS quota, in milli-CPUs, from before the driver last
	// lifted it. It is 0 if the pod had none.
	SpecQuota int64 `json:"specQuota,omitempty"`
	// SpecWeight is the pod's CPU weight from before its first fraction.
	SpecWeight int64    `json:"specWeight,omitempty"`
	Holders    []Holder `json:"holders"`
}

// Holder is a container that started with grants.
type Holder struct {
	Name string `json:"name"`
	// Cgroup is the container's directory in the pod's cgroup.
	Cgroup string    `json:"cgroup"`
	Grants grant.Set `json:"grants"`
	// SpecQuota is the CFS quota, in milli-CPUs, of a container on reclaimed time
	// from before the driver last rationed it. It is 0 if there was none.
	SpecQuota int64 `json:"specQuota,omitempty"`
	// Unadjusted says that the container was created while the NRI plugin was
	// away, so that its OCI spec lacks the driver's values.
	Unadjusted bool `json:"unadjusted,omitempty"`
}

// AdjustedAnnotation is how the NRI plugin marks an OCI spec for the hook.
const AdjustedAnnotation = "dra.numa/adjusted"

// Tenant returns a pod's entry, or nil for an ordinary pod.
func (r Roster) Tenant(podUID string) (*Tenant, error) {
	tenant, err := load[*Tenant](r.tenantFile(podUID))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return tenant, err
}

// SetTenant stores a pod's entry. The caller holds the lock.
func (r Roster) SetTenant(tenant *Tenant) error { return store(r.tenantFile(tenant.UID), tenant) }

// RemoveTenant makes a pod an ordinary one. The caller holds the lock.
func (r Roster) RemoveTenant(podUID string) error { return atomicfile.Remove(r.tenantFile(podUID)) }

// Tenants returns the UIDs of the pods that have an entry.
func (r Roster) Tenants() ([]string, error) { return list(r.tenantsDir(), ".json") }

// AllTenants returns the entries. It goes on past one that it cannot read.
func (r Roster) AllTenants() ([]*Tenant, error) {
	uids, errs := r.Tenants()
	var tenants []*Tenant
	for _, uid := range uids {
		if tenant, err := r.Tenant(uid); err != nil {
			errs = errors.Join(errs, err)
		} else if tenant != nil {
			tenants = append(tenants, tenant)
		}
	}
	return tenants, errs
}

func (r Roster) tenantsDir() string { return filepath.Join(r.dir, "pods") }

func (r Roster) tenantFile(podUID string) string {
	return filepath.Join(r.tenantsDir(), filepath.Base(podUID)+".json")
}
