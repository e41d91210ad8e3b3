apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuwarden-agent-own-node
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - gpuwarden.dev
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - gpunodes
          - gpunodes/status
      - apiGroups:
          - coordination.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - leases
          - leases/status
  matchConditions:
    - name: account
      expression: request.userInfo.username ==
        'system:serviceaccount:__AGENT_NAMESPACE__:gpuwarden-agent' &&
        !((request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
        != '') && (request.resource.resource != 'gpunodes' ||
        (object.metadata.name ==
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')))
        && (request.resource.resource != 'gpunodes' || (request.operation !=
        'CREATE' || !has(object.spec))) && (request.resource.resource !=
        'leases' || (object.metadata.name == 'gpuwarden-agent-' +
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
        && object.?spec.?holderIdentity.orValue('') ==
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue(''))))
  validations:
    - expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
        != ''
      message: an agent's token has to name its node, as that of a pod does
      reason: Forbidden
    - expression: request.resource.resource != 'gpunodes' || (object.metadata.name ==
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue(''))
      message: an agent may write only the GpuNode of its own node
      reason: Forbidden
    - expression: request.resource.resource != 'gpunodes' || (request.operation !=
        'CREATE' || !has(object.spec))
      message: a GpuNode's spec is the controller's to write
      reason: Forbidden
    - expression: request.resource.resource != 'leases' || (object.metadata.name ==
        'gpuwarden-agent-' +
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
        && object.?spec.?holderIdentity.orValue('') ==
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue(''))
      message: an agent may write only the Lease of its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuwarden-agent-own-node
spec:
  policyName: gpuwarden-agent-own-node
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuwarden-narrow-rules
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - resource.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - devicetaintrules
          - devicetaintrules/status
  matchConditions:
    - name: account
      expression: request.userInfo.username ==
        'system:serviceaccount:__NAMESPACE__:gpuwarden-controller' &&
        !((object.spec.?deviceSelector.?driver.orValue('') != '') &&
        (object.spec.?deviceSelector.?pool.orValue('') != '') &&
        (object.spec.?deviceSelector.?device.orValue('') != ''))
  validations:
    - expression: object.spec.?deviceSelector.?driver.orValue('') != ''
      message: a rule of gpuwarden's has to name a driver
      reason: Forbidden
    - expression: object.spec.?deviceSelector.?pool.orValue('') != ''
      message: a rule of gpuwarden's has to name a pool
      reason: Forbidden
    - expression: object.spec.?deviceSelector.?device.orValue('') != ''
      message: a rule of gpuwarden's has to name a device
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuwarden-narrow-rules
spec:
  policyName: gpuwarden-narrow-rules
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: gpuwarden-own-offers
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - resource.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
          - DELETE
        resources:
          - resourceslices
          - resourceslices/status
      - apiGroups:
          - resource.k8s.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
          - DELETE
        resources:
          - resourceclaims
          - resourceclaims/status
  matchConditions:
    - name: account
      expression: request.userInfo.username ==
        'system:serviceaccount:__NAMESPACE__:gpuwarden-controller'
  validations:
    - expression: request.resource.resource != 'resourceslices' || ([object,
        oldObject].all(slice, slice == null ||
        slice.metadata.name.startsWith('gpuwarden-offer-') &&
        slice.spec.pool.name == slice.metadata.name &&
        slice.spec.?nodeName.orValue('') == ''))
      message: the controller may write only ResourceSlices named gpuwarden-offer-*,
        with a pool of the same name and no nodeName
      reason: Forbidden
    - expression: request.resource.resource != 'resourceclaims' || (request.operation
        != 'UPDATE' || object.?status.?allocation ==
        oldObject.?status.?allocation && object.?status.?reservedFor ==
        oldObject.?status.?reservedFor)
      message: the controller may change neither a claim's allocation nor its
        reservedFor
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: gpuwarden-own-offers
spec:
  policyName: gpuwarden-own-offers
  validationActions:
    - Deny
