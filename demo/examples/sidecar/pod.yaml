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
            requests: {cpu: 4, memory: 256Mi, hugepages2Mi: 64Mi}
      config:
      - opaque:
          driver: dra.numa
          parameters:
            apiVersion: dra.numa/v1alpha1
            kind: ClaimConfig
            # Both threads of each core, so that no other pod runs beside the app.
            threads: Pack
            hugepagesMounts:
              2Mi: /dev/hugepages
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
      limits: {cpu: 4, memory: 256Mi, hugepages-2Mi: 64Mi}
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
      grep hugetlbfs /proc/mounts
      trap exit TERM; sleep infinity & wait
    resources:
      claims:
      - name: numa
      limits: {cpu: 4, memory: 256Mi, hugepages-2Mi: 64Mi}
