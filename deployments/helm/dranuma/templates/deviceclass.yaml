apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: dra.numa
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
spec:
  selectors:
  - cel:
      expression: device.driver == "dra.numa" && device.attributes["dra.numa"].tier == "dedicated"
