apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: postgres
spec:
  spec:
    devices:
      requests:
      - name: main
        exactly:
          deviceClassName: dra.numa
          capacity:
            # The hugepages hold shared_buffers and the rest of the shared memory.
            requests: {cpu: 4, memory: 512Mi, hugepages2Mi: 160Mi}
---
apiVersion: v1
kind: Pod
metadata:
  name: postgres
spec:
  resourceClaims:
  - name: numa
    resourceClaimTemplateName: postgres
  securityContext: {runAsUser: 999, runAsGroup: 999, fsGroup: 999}
  containers:
  - name: app
    image: postgres:17
    args: [-c, huge_pages=on, -c, shared_buffers=128MB]
    env:
    - name: PGDATA
      value: /var/lib/postgresql/data/pgdata
    - name: POSTGRES_PASSWORD
      valueFrom:
        secretKeyRef: {name: postgres, key: password}
    readinessProbe:
      tcpSocket: {port: 5432}
    volumeMounts:
    - {name: data, mountPath: /var/lib/postgresql/data}
    resources:
      claims:
      - name: numa
      # The claim's amounts again, so that the node is not overcommitted.
      limits: {cpu: 4, memory: 512Mi, hugepages-2Mi: 160Mi}
  volumes:
  # The data ends with the pod. Use a PersistentVolumeClaim to keep it.
  - name: data
    emptyDir: {}
