mode: observe
logLevel: debug
checkInterval: 15s
expectedGpus: 8
pausableUnits: [nvidia-persistenced, dcgm]
rebootCommand: [touch, /var/run/reboot-required]
nodeOverrides:
  - nodeNames: [small]
    settings: { expectedGpus: 4 }
policy:
  xids: { 109: Observe }
  reasons: { RemapPending: Drain }
evicting: pool=prod,!canary
budgetGpus: 4
maintenanceConditions: [MaintenanceScheduled]
fabricProvider: FTI_CDI
fabricEndpoint: fabric.example.com:443
fabricTenant: 00000000-0000-0000-0000-000000000001
