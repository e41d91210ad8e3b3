# An Fsas fabric through its Fabric Manager. The addresses and ids are made up.
# Agents stay on every node, since one that has no GPU yet needs one for its first attach.
settings:
  fabricProvider: FTI_CDI
  fabricApi: FM
  fabricEndpoint: fabric.example.com:443
  fabricTenant: 00000000-0000-0000-0000-000000000001
fabric:
  secret: credentials
  caSecret: external-server-ca-cert
