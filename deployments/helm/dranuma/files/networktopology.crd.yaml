apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networktopologies.networktopology.diktyo.x-k8s.io
spec:
  group: networktopology.diktyo.x-k8s.io
  scope: Namespaced
  names: {kind: NetworkTopology, listKind: NetworkTopologyList, plural: networktopologies, singular: networktopology, shortNames: [nt]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Nodes, type: integer, jsonPath: .status.nodeCount}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: The cost and capacity of the links between regions, and between zones.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [configmapName, weights]
            properties:
              configmapName:
                description: Where other controllers find measured costs. dranuma does not read it.
                type: string
              weights:
                description: Alternative tables, of which the controller uses one, by default UserDefined.
                type: array
                items:
                  type: object
                  required: [name, topologyList]
                  properties:
                    name: {type: string}
                    topologyList:
                      type: array
                      items:
                        type: object
                        required: [topologyKey, originList]
                        properties:
                          topologyKey:
                            description: topology.kubernetes.io/region or topology.kubernetes.io/zone.
                            type: string
                          originList:
                            type: array
                            items:
                              type: object
                              required: [origin]
                              properties:
                                origin: {type: string}
                                originInterStatistics: &statistics
                                  description: Kept for other controllers. dranuma does not read it.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                originIntraStatistics: *statistics
                                costList:
                                  type: array
                                  items:
                                    type: object
                                    required: [destination, networkCost]
                                    properties:
                                      destination: {type: string}
                                      networkCost: {type: integer, format: int64, minimum: 0}
                                      bandwidthCapacity: &quantity
                                        x-kubernetes-int-or-string: true
                                        anyOf: [{type: integer}, {type: string}]
                                        pattern: '^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$'
                                      bandwidthAllocated: *quantity
                                      isAllowed:
                                        description: Kept for other controllers. dranuma does not read it.
                                        type: boolean
          status:
            type: object
            properties:
              nodeCount:
                description: How many nodes the cluster has.
                type: integer
                format: int64
                minimum: 0
              weightCalculationTime:
                description: When the weights were last written.
                type: string
                format: date-time
