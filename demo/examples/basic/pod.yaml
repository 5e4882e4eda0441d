apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: basic
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: dra.numa
          capacity:
            requests: {cpu: 4, memory: 1Gi, hugepages2Mi: 64Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: basic
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: basic
  containers:
  - name: app
    image: busybox:stable
    command:
    - sh
    - -c
    - |
      grep _allowed_list /proc/self/status
      echo "DRANUMA_CPUS=$DRANUMA_CPUS DRANUMA_MEMS=$DRANUMA_MEMS"
      cd /sys/fs/cgroup && grep . cpu.max memory.max hugetlb.2MB.max
      grep hugetlbfs /proc/mounts
      trap exit TERM; sleep infinity & wait
    resources:
      claims:
      - name: numa
      # The claim's amounts again, so that the node is not overcommitted.
      limits: {cpu: 4, memory: 1Gi, hugepages-2Mi: 64Mi}
