apiVersion: appgroup.diktyo.x-k8s.io/v1alpha1
kind: AppGroup
metadata:
  name: shop
spec:
  numMembers: 2
  topologySortingAlgorithm: KahnSort
  workloads:
  - workload: {kind: Deployment, name: network-aware-web, selector: web}
    dependencies:
    - workload: {kind: Deployment, name: network-aware-cache, selector: cache}
      minBandwidth: 100Mi
      # Another zone of the region will do, and another region will not.
      maxNetworkCost: 10
  - workload: {kind: Deployment, name: network-aware-cache, selector: cache}
---
apiVersion: networktopology.diktyo.x-k8s.io/v1alpha1
kind: NetworkTopology
metadata:
  name: nt-default
spec:
  configmapName: unused
  weights:
  - name: UserDefined
    # A link that is listed one way is the same the other way.
    topologyList:
    - topologyKey: topology.kubernetes.io/region
      originList:
      - origin: west
        costList: [{destination: east, networkCost: 20, bandwidthCapacity: 1Gi}]
    - topologyKey: topology.kubernetes.io/zone
      originList:
      - origin: west-1
        costList: [{destination: west-2, networkCost: 5, bandwidthCapacity: 10Gi}]
      - origin: east-1
        costList: [{destination: east-2, networkCost: 10, bandwidthCapacity: 10Gi}]
