apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tiers-batch
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: reclaimed.dra.numa
          capacity:
            requests: {cpu: 500m}
---
apiVersion: v1
kind: Pod
metadata:
  name: tiers-batch
spec:
  resourceClaims:
  - name: cpu
    resourceClaimTemplateName: tiers-batch
  containers:
  - name: app
    image: busybox:stable
    command:
    - sh
    - -c
    - |
      grep _allowed_list /proc/self/status
      trap exit TERM; sha256sum /dev/zero & wait
    resources:
      # No requests: it uses time that other pods have requested, and leave idle.
      claims:
      - name: cpu
