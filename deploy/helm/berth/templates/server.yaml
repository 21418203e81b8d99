{{- $sandbox := .Values.sandbox }}
{{- $env := dict
  "BERTH_HOST" "0.0.0.0"
  "BERTH_PORT" 4180
  "BERTH_DATA_DIR" "/tmp/berth"
  "BERTH_CACHE_DIR" "/tmp/cache"
  "BERTH_DRAIN_SECONDS" .Values.drainSeconds
  "BERTH_S3_URL" (required "Set s3.url to the bucket that keeps the sandboxes' files" .Values.s3.url)
  "BERTH_S3_REGION" .Values.s3.region
  "BERTH_SANDBOX" "kubernetes"
  "BERTH_SANDBOX_IMAGE" (required "Set sandbox.image to an image built from deploy/sandbox.Dockerfile" $sandbox.image)
  "BERTH_SANDBOX_RUNTIME" $sandbox.runtimeClass
  "BERTH_SANDBOX_MEMORY_MB" $sandbox.memoryMb
  "BERTH_SANDBOX_CPUS" $sandbox.cpus
  "BERTH_SANDBOX_DISK_MB" $sandbox.diskMb
  "BERTH_KUBERNETES_NAMESPACE" (include "berth.sandboxNamespace" .)
  "BERTH_KUBERNETES_POD" $sandbox.pod
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "berth.selector" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      # A Service named berth would set BERTH_PORT.
      enableServiceLinks: false
      # After the drain, unfinished runs take their last checkpoint.
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 60 }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "berth.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: server
          image: {{ required "Set image to an image built from deploy/server.Dockerfile" .Values.image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args: [serve]
          ports:
            - { name: http, containerPort: 4180 }
          envFrom:
            {{- range .Values.secrets }}
            - secretRef: { name: {{ quote . }} }
            {{- end }}
          env:
            {{- range $name, $value := mergeOverwrite $env .Values.env }}
            - { name: {{ quote $name }}, value: {{ include "berth.variable" $value }} }
            {{- end }}
          # A replica listens only once the stored files are in today's format, which can take hours. One that fails exits.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 43200
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
          lifecycle:
            # Requests keep coming until every node has heard that this Pod is leaving.
            preStop:
              sleep: { seconds: 5 }
          resources: {{ toJson .Values.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: {{ append .Values.volumeMounts (dict "name" "scratch" "mountPath" "/tmp") | toJson }}
      volumes: {{ append .Values.volumes (dict "name" "scratch" "emptyDir" dict) | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "berth.selector" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
