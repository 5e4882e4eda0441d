apiVersion: apps/v1
kind: Deployment
metadata:
  name: pod-level
spec:
  selector:
    matchLabels: {app: pod-level}
  template:
    metadata:
      labels:
        app: pod-level
        dra.numa/align: "true"
    spec:
      # One budget for the pod, all on one NUMA node.
      resources:
        requests: {cpu: 5, memory: 512Mi, hugepages-2Mi: 64Mi}
        limits: {cpu: 5, memory: 512Mi, hugepages-2Mi: 64Mi}
      containers:
      - name: app
        image: busybox:stable
        command: &report
        - sh
        - -c
        - |
          grep _allowed_list /proc/self/status
          trap exit TERM; sleep infinity & wait
        resources:
          # Whole CPUs, with the request equal to the limit: these are its own.
          requests: {cpu: 3, memory: 256Mi}
          limits: {cpu: 3, memory: 256Mi}
      # These two share the CPUs that are left.
      - name: logs
        image: busybox:stable
        command: *report
      - name: metrics
        image: busybox:stable
        command: *report
