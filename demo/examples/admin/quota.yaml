apiVersion: v1
kind: ResourceQuota
metadata:
  name: numa
spec:
  hard:
    # The policy caps one claim, so the namespace holds at most this many times the cap.
    count/resourceclaims.resource.k8s.io: 4
    # A request counts once for each NUMA node that it takes from, whatever the amounts.
    latency.example.com.deviceclass.resource.k8s.io/devices: 2
