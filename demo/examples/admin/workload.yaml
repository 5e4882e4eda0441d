apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: admin
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: throughput.example.com
          capacity:
            requests: {cpu: 2, memory: 64Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: admin
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: admin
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
      - name: numa
      # The claim's amounts again, so that the node is not overcommitted.
      limits: {cpu: 2, memory: 64Mi}
