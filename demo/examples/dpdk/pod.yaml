apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: dpdk
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: dra.numa
          capacity:
            requests: {cpu: 4, memory: 512Mi, hugepages2Mi: 64Mi}
      config:
      - opaque:
          driver: dra.numa
          parameters:
            apiVersion: dra.numa/v1alpha1
            kind: ClaimConfig
            # Both threads of each core, so that no other pod runs beside a poller.
            threads: Pack
            # A secondary process maps the files that the primary has made.
            hugepagesSharing: Pod
            hugepagesMounts:
              2Mi: /dev/hugepages
---
apiVersion: v1
kind: Pod
metadata:
  name: dpdk
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: dpdk
  containers:
  - name: app
    image: localhost/dpdk:example
    # The first CPU has the main thread, and the next two forward.
    command:
    - sh
    - -c
    - >-
      exec dpdk-testpmd -l "$DRANUMA_CPUS" --huge-dir /dev/hugepages
      --no-pci --vdev net_null0 --vdev net_null1
      -- --nb-cores 2 --total-num-mbufs 4096 --stats-period 60
    volumeMounts:
    - {name: runtime, mountPath: /var/run/dpdk}
    resources:
      claims:
      - name: numa
      # The limits of the two containers add up to the claim's amounts.
      limits: {cpu: 3, memory: 256Mi, hugepages-2Mi: 64Mi}
  - name: stats
    image: localhost/dpdk:example
    # A secondary needs lcore ids that the primary does not use. Both are put on the last CPU, which
    # does not forward. It attaches anew for each report, and so outlives a restart of the primary.
    command:
    - sh
    - -c
    - |
      trap exit TERM
      while true; do
        sleep 10 & wait
        echo 'show port stats all' |
          dpdk-testpmd --proc-type secondary --lcores "(126,127)@${DRANUMA_CPUS##*[,-]}" \
            --huge-dir /dev/hugepages --no-pci --log-level warning -- --interactive --no-mlockall |
          grep -e 'NIC statistics' -e X-packets
      done
    volumeMounts:
    - {name: runtime, mountPath: /var/run/dpdk}
    resources:
      claims:
      - name: numa
      limits: {cpu: 1, memory: 256Mi}
  volumes:
  # The primary keeps its memory map and its socket here.
  - name: runtime
    emptyDir: {medium: Memory}
