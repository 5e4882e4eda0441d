apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: gpu-nic
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: dra.numa
          capacity:
            requests: {cpu: 4, memory: 1Gi}
      # Put the classes of your own GPU and NIC drivers here.
      - name: gpu
        exactly:
          deviceClassName: gpu.example.com
      - name: nic
        exactly:
          deviceClassName: nic.example.com
      constraints:
      - requests: [main, gpu, nic]
        matchAttribute: resource.kubernetes.io/numaNode
---
apiVersion: v1
kind: Pod
metadata:
  name: gpu-nic
spec:
  resourceClaims:
  - name: aligned
    resourceClaimTemplateName: gpu-nic
  containers:
  - name: app
    image: busybox:stable
    command:
    - sh
    - -c
    - |
      grep _allowed_list /proc/self/status
      echo "DRANUMA_CPUS=$DRANUMA_CPUS DRANUMA_MEMS=$DRANUMA_MEMS"
      trap exit TERM; sleep infinity & wait
    resources:
      claims:
      - name: aligned
      limits: {cpu: 4, memory: 1Gi}
