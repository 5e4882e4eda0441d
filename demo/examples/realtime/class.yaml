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
