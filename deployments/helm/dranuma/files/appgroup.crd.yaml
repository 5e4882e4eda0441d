apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appgroups.appgroup.diktyo.x-k8s.io
spec:
  group: appgroup.diktyo.x-k8s.io
  scope: Namespaced
  names: {kind: AppGroup, listKind: AppGroupList, plural: appgroups, singular: appgroup, shortNames: [ag]}
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - {name: Sort, type: string, jsonPath: .spec.topologySortingAlgorithm}
    - {name: Running, type: integer, jsonPath: .status.runningWorkloads}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        description: The workloads of an application, and which of them talk to each other.
        type: object
        properties:
          apiVersion: {type: string}
          kind: {type: string}
          metadata: {type: object}
          spec:
            type: object
            required: [numMembers, topologySortingAlgorithm, workloads]
            properties:
              numMembers:
                description: The size of the group. Placement does not depend on it.
                type: integer
                format: int32
                minimum: 1
              topologySortingAlgorithm:
                description: The order of release. One of KahnSort, TarjanSort, ReverseKahn, ReverseTarjan, AlternateKahn and AlternateTarjan.
                type: string
              workloads:
                type: array
                items:
                  type: object
                  required: [workload]
                  properties:
                    workload: &workload
                      type: object
                      required: [kind, name, selector]
                      properties:
                        apiVersion: {type: string}
                        kind: {type: string}
                        name: {type: string}
                        namespace:
                          description: Whatever this says, only pods in the group's own namespace are members.
                          type: string
                        selector:
                          description: The value of the label appgroup.diktyo.x-k8s.io.workload on the workload's pods.
                          type: string
                    dependencies:
                      description: The workloads that this one calls.
                      type: array
                      items:
                        type: object
                        required: [workload]
                        properties:
                          workload: *workload
                          minBandwidth:
                            description: What the calls take of a link between zones or regions.
                            x-kubernetes-int-or-string: true
                            anyOf: [{type: integer}, {type: string}]
                            pattern: '^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$'
                          maxNetworkCost:
                            description: The highest cost that the calls tolerate.
                            type: integer
                            format: int64
                            minimum: 0
                            maximum: 10000
          status:
            type: object
            properties:
              runningWorkloads:
                description: How many of the group's pods are running.
                type: integer
                format: int32
                minimum: 0
              scheduleStartTime:
                description: When the group's first pod was created.
                type: string
                format: date-time
              topologyCalculationTime:
                description: When the order last changed.
                type: string
                format: date-time
              topologyOrder:
                description: The order of release, from index 1.
                type: array
                items:
                  type: object
                  properties:
                    index: {type: integer, format: int32}
                    workload: *workload
