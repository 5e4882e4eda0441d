# The pod's claim for a GPU, as the GPU driver's own manual would have it.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-gpu
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly:
          deviceClassName: gpu.example.com
---
apiVersion: v1
kind: Pod
metadata:
  name: gpu-label
  labels:
    dra.numa/align: "true"
  annotations:
    dra.numa/align-with: gpu
spec:
  resourceClaims:
  - name: gpu
    resourceClaimTemplateName: one-gpu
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
      - name: gpu
      limits: {cpu: 2, memory: 1Gi}
