{{- $labels := include "gpuwarden.labels" "controller" }}
{{- $settings := include "gpuwarden.controllerSettings" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuwarden-controller
  namespace: {{ .Release.Namespace | quote }}
data:
  settings.yaml: |
    {{- $settings | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpuwarden-controller
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.controller.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations:
        checksum/settings: {{ sha256sum $settings }}
    spec:
      serviceAccountName: gpuwarden-controller
      enableServiceLinks: false
      priorityClassName: {{ .Values.controller.priorityClassName | default "gpuwarden-controller" }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") .Values.controller.nodeSelector | toJson }}
      tolerations: {{ toJson .Values.controller.tolerations }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      # No user id, since OpenShift picks its own. The image's is not root.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: controller
          image: {{ include "gpuwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [controller, --leader-elect]
          env:
            - { name: GPUWARDEN_CONFIG, value: /etc/gpuwarden/settings.yaml }
          ports:
            - { name: metrics, containerPort: 8080 }
            - { name: probes, containerPort: 8081 }
          readinessProbe:
            httpGet: { path: /readyz, port: probes }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: probes }
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.controller.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: settings, mountPath: /etc/gpuwarden, readOnly: true }
            {{- if .Values.fabric.caSecret }}
            - { name: fabric-ca, mountPath: /etc/fabric-ca, readOnly: true }
            {{- end }}
      volumes:
        - name: settings
          configMap: { name: gpuwarden-controller }
        {{- with .Values.fabric.caSecret }}
        - name: fabric-ca
          secret: { secretName: {{ quote . }} }
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: gpuwarden
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports:
    - { name: http, port: 8080, targetPort: metrics }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gpuwarden-controller
  namespace: {{ .Release.Namespace | quote }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- $labels | nindent 6 }}
