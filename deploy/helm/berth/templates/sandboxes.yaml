{{- $namespace := include "berth.sandboxNamespace" . }}
{{- if .Values.sandbox.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    # Only this level admits the NET_ADMIN with which the init container removes the Pod's interface.
    # admission-policy.yaml takes back the rest.
    pod-security.kubernetes.io/enforce: privileged
---
{{- end }}
# A second line of defence: a sandbox has no interface for this to apply to.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-no-network
  namespace: {{ $namespace }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
