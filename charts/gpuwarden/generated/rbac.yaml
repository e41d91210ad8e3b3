apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuwarden-agent
  namespace: __AGENT_NAMESPACE__
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuwarden-agent
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpunodes
    verbs:
      - get
      - list
      - watch
      - create
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpunodes/status
    verbs:
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuwarden-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpuwarden-agent
subjects:
  - kind: ServiceAccount
    name: gpuwarden-agent
    namespace: __AGENT_NAMESPACE__
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpuwarden-agent
  namespace: __NAMESPACE__
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpuwarden-agent
  namespace: __NAMESPACE__
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpuwarden-agent
subjects:
  - kind: ServiceAccount
    name: gpuwarden-agent
    namespace: __AGENT_NAMESPACE__
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuwarden-controller
  namespace: __NAMESPACE__
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuwarden-controller
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpunodes
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpus
    verbs:
      - get
      - list
      - watch
      - create
      - delete
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpus/status
    verbs:
      - update
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpusilences
    verbs:
      - get
      - list
      - watch
      - delete
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpupauses
    verbs:
      - get
      - list
      - watch
      - delete
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaims
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - resource.k8s.io
    resources:
      - devicetaintrules
    verbs:
      - get
      - list
      - watch
      - update
      - delete
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - list
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
      - watch
      - create
  - apiGroups:
      - gpuwarden.dev
    resources:
      - activechecks
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - gpuwarden.dev
    resources:
      - activechecks/status
    verbs:
      - update
  - apiGroups:
      - gpuwarden.dev
    resources:
      - agentpools
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - gpuwarden.dev
    resources:
      - agentpools/status
    verbs:
      - update
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpuincidents
    verbs:
      - get
      - list
      - watch
      - create
      - update
      - delete
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
  - apiGroups:
      - resource.k8s.io
    resources:
      - devicetaintrules
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - delete
  - apiGroups:
      - ""
    resources:
      - pods/status
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - pods/eviction
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - namespaces
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - patch
  - apiGroups:
      - ""
    resources:
      - nodes/status
    verbs:
      - patch
  - apiGroups:
      - resource.k8s.io
    resources:
      - deviceclasses
    verbs:
      - list
  - apiGroups:
      - scheduling.k8s.io
    resources:
      - priorityclasses
    resourceNames:
      - gpuwarden-active-check
    verbs:
      - create
      - patch
  - apiGroups:
      - cro.hpsys.ibm.ie.com
    resources:
      - composabilityrequests
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - cro.hpsys.ibm.ie.com
    resources:
      - composabilityrequests/status
    verbs:
      - update
  - apiGroups:
      - cro.hpsys.ibm.ie.com
    resources:
      - composableresources
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - cro.hpsys.ibm.ie.com
    resources:
      - composableresources/status
    verbs:
      - update
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - c5744f42.hpsys.ibm.ie.com
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - watch
  - apiGroups:
      - resource.k8s.io
    resources:
      - deviceclasses
    verbs:
      - list
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
    verbs:
      - delete
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceslices
    verbs:
      - create
      - update
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaims/status
    verbs:
      - patch
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaims/driver
    resourceNames:
      - gpu.nvidia.com
    verbs:
      - arbitrary-node:patch
  - apiGroups:
      - cro.hpsys.ibm.ie.com
    resources:
      - composabilityrequests
    verbs:
      - create
      - delete
  - apiGroups:
      - machine.openshift.io
    resources:
      - machines
    verbs:
      - get
  - apiGroups:
      - metal3.io
    resources:
      - baremetalhosts
    verbs:
      - get
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    resourceNames:
      - agentpools.gpuwarden.dev
    verbs:
      - patch
  - apiGroups:
      - apiextensions.k8s.io
    resources:
      - customresourcedefinitions
    resourceNames:
      - gpuincidents.gpuwarden.dev
    verbs:
      - get
  - nonResourceURLs:
      - /metrics
    verbs:
      - get
  - apiGroups:
      - apps
    resources:
      - replicasets
      - deployments
      - statefulsets
    verbs:
      - get
  - apiGroups:
      - batch
    resources:
      - jobs
      - cronjobs
    verbs:
      - get
  - apiGroups:
      - jobset.x-k8s.io
    resources:
      - jobsets
    verbs:
      - get
  - apiGroups:
      - leaderworkerset.x-k8s.io
    resources:
      - leaderworkersets
    verbs:
      - get
  - apiGroups:
      - kubeflow.org
    resources:
      - pytorchjobs
      - mpijobs
      - tfjobs
    verbs:
      - get
  - apiGroups:
      - ray.io
    resources:
      - rayclusters
      - rayjobs
    verbs:
      - get
  - apiGroups:
      - batch.volcano.sh
    resources:
      - jobs
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gpuwarden-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: gpuwarden-controller
subjects:
  - kind: ServiceAccount
    name: gpuwarden-controller
    namespace: __NAMESPACE__
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpuwarden-controller
  namespace: __NAMESPACE__
rules:
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - watch
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
      - list
      - watch
      - delete
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - get
      - list
      - watch
      - create
      - update
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - create
      - patch
  - apiGroups:
      - resource.k8s.io
    resources:
      - resourceclaims
    verbs:
      - create
      - delete
  - apiGroups:
      - ""
    resources:
      - pods/log
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - __FABRIC_SECRET__
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpuwarden-controller
  namespace: __NAMESPACE__
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpuwarden-controller
subjects:
  - kind: ServiceAccount
    name: gpuwarden-controller
    namespace: __NAMESPACE__
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gpuwarden-agent-pools
  namespace: __AGENT_NAMESPACE__
rules:
  - apiGroups:
      - apps
    resources:
      - daemonsets
    verbs:
      - get
      - list
      - watch
      - create
      - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gpuwarden-agent-pools
  namespace: __AGENT_NAMESPACE__
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: gpuwarden-agent-pools
subjects:
  - kind: ServiceAccount
    name: gpuwarden-controller
    namespace: __NAMESPACE__
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gpuwarden-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - gpuwarden.dev
    resources:
      - gpus
      - gpunodes
      - gpuincidents
      - activechecks
      - agentpools
      - gpusilences
      - gpupauses
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - cro.hpsys.ibm.ie.com
    resources:
      - composabilityrequests
      - composableresources
    verbs:
      - get
      - list
      - watch
