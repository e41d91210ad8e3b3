image:
  repository: gpuwarden
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []
mode: enforce
settings: {}

controller:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  priorityClassName: ''

agents:
  namespace: ''
  defaultPool: true
  pool: {}

fabric:
  secret: credentials
  caSecret: ''
admissionPolicies: true
openshift: false

networkPolicy:
  enabled: true
  from:
    - namespaceSelector: {}
      podSelector:
        matchLabels: { app.kubernetes.io/name: prometheus }

monitoring:
  podMonitors: false
  rules: false
  dashboards: false
  labels: { release: kube-prometheus-stack }
  statusUrl: http://localhost:8080
