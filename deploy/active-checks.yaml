# One ActiveCheck for each ready definition. None has run on a real GPU, so each only comments:
# read its results, set its limit from them, and then change the reaction to Hold.
# Under Pod Security, dcgmi-diag needs the level baseline, and the two ib-write checks privileged.
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: cuda-samples
spec:
  tool: cuda-samples
  schedule: '10 */6 * * *'
  timeout: 5m
---
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: dcgmi-diag
spec:
  tool: dcgmi-diag
  schedule: '20 2 * * *'
  dependsOn: [cuda-samples]
  env:
    - { name: DCGM_LEVEL, value: '2' }
---
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: gpu-fryer
spec:
  tool: gpu-fryer
  schedule: '30 3 * * *'
  dependsOn: [cuda-samples]
  timeout: 10m
---
# The makers of the next four tools publish no image. Put in your own, and drop `suspend`.
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: nvbandwidth
spec:
  tool: nvbandwidth
  image: registry.example.com/nvbandwidth
  suspend: true
  schedule: '40 4 * * *'
  timeout: 10m
---
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: nccl-all-reduce
spec:
  tool: nccl-all-reduce
  image: registry.example.com/nccl-tests
  suspend: true
  schedule: '50 5 * * *'
  timeout: 20m
---
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: ib-write-bw
spec:
  tool: ib-write-bw
  image: registry.example.com/perftest
  suspend: true
  schedule: '0 6 * * *'
  timeout: 10m
  env:
    - { name: IB_DEVICES, value: mlx5_0 mlx5_1 }
  # Whichever resource gives a pod the adapters in your cluster:
  # resources:
  #   limits: { rdma/rdma_shared_device_a: 1 }
---
apiVersion: gpuwarden.dev/v1alpha1
kind: ActiveCheck
metadata:
  name: ib-write-lat
spec:
  tool: ib-write-lat
  image: registry.example.com/perftest
  suspend: true
  schedule: '15 6 * * *'
  timeout: 10m
  env:
    - { name: IB_DEVICES, value: mlx5_0 mlx5_1 }
