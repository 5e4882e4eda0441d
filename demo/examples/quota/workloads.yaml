apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: three-cpus
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: dra.numa
          capacity:
            requests: {cpu: 3, memory: 1Gi}
---
# This pod's resources repeat its claim, so the quota counts 3 CPUs, and the pod starts.
apiVersion: v1
kind: Pod
metadata:
  name: quota
spec:
  resourceClaims:
  - {name: numa, resourceClaimTemplateName: three-cpus}
  containers:
  - name: app
    image: busybox:stable
    command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
    resources:
      claims: [{name: numa}]
      limits: {cpu: 3, memory: 1Gi}
---
# This pod fits the quota only because it requests less than it claims. It does not start.
apiVersion: v1
kind: Pod
metadata:
  name: quota-short
spec:
  resourceClaims:
  - {name: numa, resourceClaimTemplateName: three-cpus}
  containers:
  - name: app
    image: busybox:stable
    command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
    resources:
      claims: [{name: numa}]
      limits: {cpu: 500m, memory: 1Gi}
