# Checks, exports and alerts, and shows what it would do.
mode: observe
agents:
  pool:
    # Leave this out if some nodes have AMD's GPUs.
    nodeSelector: { nvidia.com/gpu.present: 'true' }
monitoring: { podMonitors: true, rules: true, dashboards: true }
