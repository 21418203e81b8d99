{{- if .Values.sandbox.admissionPolicy }}
{{- $namespace := include "berth.sandboxNamespace" . }}
# RBAC cannot tell one Pod from another, so the right to create them would be a right to take over the nodes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $namespace }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods] }
  variables:
    - name: containers
      expression: object.spec.containers + object.spec.?initContainers.orValue([])
  validations:
    - message: A sandbox shares no namespace or port with its node
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false)
        && !object.spec.?hostIPC.orValue(false) && variables.containers.all(c, !has(c.ports))
    - message: A sandbox has no volume but an emptyDir, and no Secret
      expression: >-
        object.spec.?volumes.orValue([]).all(v, has(v.emptyDir))
        && variables.containers.all(c, !has(c.env) && !has(c.envFrom))
    - message: A sandbox runs under the default seccomp profile, and its containers set only capabilities
      expression: >-
        object.spec.?securityContext.?seccompProfile.?type.orValue('') == 'RuntimeDefault'
        && !has(object.spec.securityContext.seLinuxOptions) && !has(object.spec.securityContext.appArmorProfile)
        && !object.metadata.?annotations.orValue({}).exists(key, key.contains('apparmor'))
        && variables.containers.all(c, has(c.securityContext)
          && c.securityContext.all(key, key in ['capabilities', 'allowPrivilegeEscalation']))
    - message: A sandbox drops all capabilities, and adds back only those of Berth's Pods
      expression: >-
        variables.containers.all(c, 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]))
        && object.spec.?initContainers.orValue([]).all(c,
          c.securityContext.capabilities.?add.orValue([]).all(name, name == 'NET_ADMIN'))
        && object.spec.containers.all(c, c.securityContext.capabilities.?add.orValue([]).all(name,
          name in ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'SETGID', 'SETUID']))
    {{- with .Values.sandbox.runtimeClass }}
    - message: A sandbox uses the RuntimeClass {{ . }}
      expression: object.spec.?runtimeClassName.orValue('') == {{ quote . }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $namespace }}
spec:
  policyName: {{ $namespace }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: { kubernetes.io/metadata.name: {{ $namespace }} }
{{- end }}
