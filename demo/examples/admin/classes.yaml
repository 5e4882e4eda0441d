# The fewest cores, and hugepages where DPDK looks for them.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: latency.example.com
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
        threads: Pack
        hugepagesMounts:
          2Mi: /dev/hugepages
---
# One thread of each core.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: throughput.example.com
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
        threads: Spread
