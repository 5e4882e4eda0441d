apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: tiers-service
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: web.pool.dra.numa
          capacity:
            requests: {cpu: 1500m}
---
apiVersion: v1
kind: Pod
metadata:
  name: tiers-service
spec:
  resourceClaims:
  - name: cpu
    resourceClaimTemplateName: tiers-service
  containers:
  - name: app
    image: busybox:stable
    command:
    - sh
    - -c
    - |
      grep _allowed_list /proc/self/status
      echo "floor: $DRANUMA_POOL_CPUS, weight: $(cat /sys/fs/cgroup/cpu.weight)"
      trap exit TERM; sleep infinity & wait
    resources:
      claims:
      - name: cpu
      # No CPU limit, so that it can use what the pool borrows.
      requests: {cpu: 1500m, memory: 64Mi}
