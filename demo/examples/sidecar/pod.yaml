apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: sidecar
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: dra.numa
          capacity:
            requests: {cpu: 2, memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: sidecar
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: sidecar
  initContainers:
  - name: init
    image: busybox:stable
    command: [grep, _allowed_list, /proc/self/status]
    resources:
      claims:
      - name: numa
      limits: {cpu: 2, memory: 256Mi}
  - name: sidecar
    image: busybox:stable
    restartPolicy: Always
    command:
    - sh
    - -c
    - |
      grep _allowed_list /proc/self/status
      trap exit TERM; sleep infinity & wait
    resources:
      # No claim: it runs where ordinary pods do, within its own limits.
      limits: {cpu: 500m, memory: 64Mi}
  containers:
  - name: app
    image: busybox:stable
    command:
    - sh
    - -c
    - |
      grep _allowed_list /proc/self/status
      trap exit TERM; sleep infinity & wait
    resources:
      claims:
      - name: numa
      limits: {cpu: 2, memory: 256Mi}
