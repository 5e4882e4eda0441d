apiVersion: apps/v1
kind: Deployment
metadata:
  name: network-aware-web
spec:
  replicas: 2
  selector:
    matchLabels: {app: network-aware-web}
  template:
    metadata:
      labels:
        app: network-aware-web
        appgroup.diktyo.x-k8s.io: shop
        appgroup.diktyo.x-k8s.io.workload: web
    spec:
      containers:
      - name: app
        image: busybox:stable
        command: [sh, -c, 'echo "web on $NODE talks to: $PEERS"; trap exit TERM; sleep infinity & wait']
        env:
        - name: NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        - name: PEERS
          valueFrom:
            fieldRef: {fieldPath: "metadata.annotations['network.dra.numa/peers']"}
        resources:
          requests: {cpu: 100m, memory: 32Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: network-aware-cache
spec:
  replicas: 2
  selector:
    matchLabels: {app: network-aware-cache}
  template:
    metadata:
      labels:
        app: network-aware-cache
        appgroup.diktyo.x-k8s.io: shop
        appgroup.diktyo.x-k8s.io.workload: cache
    spec:
      containers:
      - name: app
        image: busybox:stable
        command: [sh, -c, 'echo "cache on $NODE talks to: $PEERS"; trap exit TERM; sleep infinity & wait']
        env:
        - name: NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        - name: PEERS
          valueFrom:
            fieldRef: {fieldPath: "metadata.annotations['network.dra.numa/peers']"}
        resources:
          requests: {cpu: 100m, memory: 32Mi}
