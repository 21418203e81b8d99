# Built from deploy/server.Dockerfile. Required.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []
replicas: 2

# Secrets in the release's namespace, whose keys become the server's variables. Between them they need
# BERTH_API_KEY, BERTH_ENCRYPTION_KEY, BERTH_DATABASE_URL, BERTH_S3_ACCESS_KEY, BERTH_S3_SECRET_KEY and a provider's key.
secrets: [berth]

s3:
  # The bucket, such as https://my-bucket.s3.eu-west-1.amazonaws.com or http://seaweedfs:8333/my-bucket. Required.
  url: ""
  region: us-east-1

# More variables, none of them secret, such as BERTH_MODEL. docs/settings.md lists them.
env: {}

# The time that runs get to finish when a replica stops. Another replica continues the rest.
drainSeconds: 60

resources:
  requests: { cpu: 500m, memory: 512Mi }
  limits: { memory: 2Gi }
nodeSelector: {}
tolerations: []
podAnnotations: {}
# For a private certificate authority, say.
volumes: []
volumeMounts: []

service:
  type: ClusterIP
  port: 4180

sandbox:
  # Built from deploy/sandbox.Dockerfile. Required. Use a digest, or a tag that never moves.
  image: ""
  # Put nothing else into it: the server can run commands in every Pod there. Unset, RELEASE-sandboxes.
  namespace: ""
  # To make it yourself, label it pod-security.kubernetes.io/enforce=privileged.
  createNamespace: true
  # Holds the server to Pods like its own. Installing it takes cluster-wide rights.
  admissionPolicy: true
  runtimeClass: ""
  memoryMb: 4096
  cpus: 2
  diskMb: 10240
  # Any of nodeSelector, tolerations, affinity, priorityClassName, imagePullSecrets, imagePullPolicy and requests.
  pod: {}
