# An Fsas fabric through its Cluster Manager. The addresses and ids are made up.
openshift: true
settings:
  fabricProvider: FTI_CDI
  fabricApi: CM
  fabricEndpoint: fabric.example.com:443
  fabricTenant: 00000000-0000-0000-0000-000000000001
  fabricCluster: 00000000-0000-0000-0000-000000000002
fabric:
  secret: credentials
  caSecret: external-server-ca-cert
agents:
  pool:
    nodeSelector: { node-role.kubernetes.io/worker: '' }
