// Package controller is the optional, cluster-wide part of the driver: the Deployment that runs
// "dranuma controller". Claims work without it. It has three features:
//
//   - Conversion. A pod labelled dra.numa/align=true is converted as it is created: package
//     convert derives a claim from the pod's resources, and the controller provides the
//     ResourceClaimTemplate from which Kubernetes makes that claim.
//   - Validation. A ResourceClaim, ResourceClaimTemplate or DeviceClass that this driver could
//     never serve is refused when it is applied, instead of leaving a pod Pending.
//   - Network-aware placement, which is off by default. The pods of an AppGroup are held by a
//     scheduling gate, and ungated with a node affinity for the nodes near their peers.
//     Package network explains the model.
//
// Every replica serves the admission webhooks. Only the leader, which is the replica that holds the Lease, deletes
// unused ResourceClaimTemplates and ungates pods. All lasting state is in the API server, so any replica can take over
// as the leader.
//
// This package wires the features into a controller-runtime manager, and serves the probes and
// metrics. The sub-packages do the work:
//
//   - webhook has the admission handlers for conversion and validation.
//   - claimtemplate creates, restores and deletes the ResourceClaimTemplates of converted pods.
//   - gate adds the scheduling gate to new pods of AppGroups, and ungates them.
//   - certificate issues the webhooks' serving certificate where cert-manager does not.
package controller
