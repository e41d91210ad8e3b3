image:
  # Build it from the repository's Dockerfile, and push it where your nodes can pull it.
  repository: gpuwarden
  # The chart's appVersion unless given.
  tag: ''
  # Wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# observe shows what would be done, and changes no taint, pod, host or fabric.
mode: enforce

# The settings file of both roles. docs/reference/settings.md lists the keys.
# With a fabric, this attaches GPUs for pending pods (docs/guides/on-demand.md):
#   onDemand: [{ model: H200, attributes: { productName: NVIDIA H200 } }]
settings: {}

controller:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  # One that exists, in place of the chart's own.
  priorityClassName: ''

agents:
  # For their privileged pods, if not the release's. It has to exist.
  namespace: ''
  # Off if you bring your own AgentPools.
  defaultPool: true
  # More of that pool's spec, such as nodeSelector, tolerations, maxUnavailable and resources.
  pool: {}

fabric:
  # An existing Secret with the login.
  secret: credentials
  # An existing Secret whose ca.crt has signed the fabric manager's certificate.
  caSecret: ''

# Confines each agent to its node, each rule to one device, and the controller to its own offers.
admissionPolicies: true

# Lets the agents use the privileged SecurityContextConstraints.
openshift: false

networkPolicy:
  enabled: true
  # Who may reach the metrics and the status page.
  from:
    - namespaceSelector: {}
      podSelector:
        matchLabels: { app.kubernetes.io/name: prometheus }

monitoring:
  # The first two need the Prometheus Operator's CRDs.
  podMonitors: false
  rules: false
  dashboards: false
  # kube-prometheus-stack selects by the name of its own release.
  labels: { release: kube-prometheus-stack }
  # Where people reach the status page, for the alerts' links.
  statusUrl: http://localhost:8080
