apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentpools.gpuwarden.dev
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  group: gpuwarden.dev
  scope: Cluster
  names:
    kind: AgentPool
    listKind: AgentPoolList
    plural: agentpools
    singular: agentpool
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Desired
          jsonPath: .status.desired
          type: integer
        - name: Ready
          jsonPath: .status.ready
          type: integer
        - name: Up-to-date
          jsonPath: .status.updated
          type: integer
        - name: State
          jsonPath: .status.conditions[0].reason
          type: string
        - name: Node selector
          jsonPath: .spec.nodeSelector
          type: string
        - name: Image
          jsonPath: .status.image
          type: string
          priority: 1
        - name: Message
          jsonPath: .status.conditions[0].message
          type: string
          priority: 1
        - name: Age
          jsonPath: .metadata.creationTimestamp
          type: date
      schema:
        openAPIV3Schema:
          description: The agents of some nodes, which the controller runs as a DaemonSet.
          type: object
          properties:
            metadata:
              type: object
            apiVersion:
              type: string
            kind:
              type: string
            spec:
              type: object
              properties:
                image:
                  description: Without one, the controller's --agent-image.
                  type: string
                imagePullPolicy:
                  type: string
                  enum:
                    - Always
                    - IfNotPresent
                    - Never
                imagePullSecrets:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                    required:
                      - name
                nodeSelector:
                  description: Labels, matchLabels and matchExpressions, or kubectl's text.
                    Without one, every Linux node.
                  x-kubernetes-preserve-unknown-fields: true
                tolerations:
                  description: Without any, every taint is tolerated.
                  type: array
                  items:
                    type: object
                    properties:
                      key:
                        type: string
                      operator:
                        type: string
                        enum:
                          - Exists
                          - Equal
                      value:
                        type: string
                      effect:
                        type: string
                        enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                      tolerationSeconds:
                        type: integer
                maxUnavailable:
                  description: "How many agents an update stops at once: a number or a percentage.
                    10% unless given."
                  x-kubernetes-int-or-string: true
                resources:
                  type: object
                  properties:
                    requests:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                    limits:
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                priorityClassName:
                  type: string
                hostPath:
                  description: The node's folder that has sys, proc and dev. / unless given.
                  type: string
                  pattern: ^/
                settings:
                  description: The agents' settings file. Its nodeOverrides give single nodes
                    other values.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                daemonSet:
                  type: string
                image:
                  description: The image in force, which can be newer than that of the spec.
                  type: string
                desired:
                  type: integer
                ready:
                  type: integer
                updated:
                  type: integer
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it is so.
                      reason:
                        type: string
                        description: Why, as one word for scripts.
                      message:
                        type: string
                        description: Why, for people.
                      lastTransitionTime:
                        type: string
                        format: date-time
                        description: When the status last changed.
                      observedGeneration:
                        description: Below metadata.generation, the condition is about an older spec.
                        type: integer
                    required:
                      - type
                      - status
                      - reason
                      - message
                      - lastTransitionTime
              required:
                - desired
                - ready
                - updated
                - conditions
