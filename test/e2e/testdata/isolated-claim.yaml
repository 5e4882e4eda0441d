apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: isolated
spec:
  devices:
    requests:
    - name: main
      exactly:
        deviceClassName: isolated.dra.numa
        capacity:
          requests: {cpu: 2}
