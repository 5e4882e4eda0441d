apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: spanning
spec:
  spec:
    devices:
      requests:
      - name: main
        firstAvailable:
        - name: one-node
          deviceClassName: dra.numa
          capacity:
            requests: {cpu: 12, memory: 1Gi}
        # Each of the two devices is charged the full amounts below.
        - name: two-nodes
          deviceClassName: dra.numa
          count: 2
          capacity:
            requests: {cpu: 6, memory: 512Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: spanning
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: spanning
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
      limits: {cpu: 12, memory: 1Gi}
