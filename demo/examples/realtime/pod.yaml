# Like quiet.dra.numa, and with a real-time priority. Only an admin may create a class.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: realtime.example.com
spec:
  selectors:
  - cel:
      expression: device.driver == "dra.numa" && device.attributes["dra.numa"].tier == "dedicated"
  config:
  - opaque:
      driver: dra.numa
      parameters:
        apiVersion: dra.numa/v1alpha1
        kind: ClaimConfig
        tuning:
          interrupts: Move
          loadBalancing: Disabled
          wakeLatency: 0s
          realtimePriority: 50
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: realtime
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: realtime.example.com
          capacity:
            requests: {cpu: 2, memory: 128Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: realtime
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: realtime
  containers:
  - name: app
    image: localhost/rt-tests:example
    # Nothing balances load on these CPUs, so cyclictest pins one thread to each. Each round prints a summary.
    command:
    - sh
    - -c
    - |
      trap exit TERM
      while true; do
        cyclictest --affinity="$DRANUMA_CPUS" --threads=2 --policy=fifo --priority=50 \
          --interval=10000 --duration=10 --quiet --default-system &
        wait $! || exit
      done
    securityContext:
      runAsUser: 65532
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
    resources:
      claims:
      - name: numa
      limits: {cpu: 2, memory: 128Mi}
