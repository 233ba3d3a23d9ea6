# Three nodes go on without one, and five without two. Remove a node from the cluster before lowering this.
replicas: 3

image:
  repository: morrow
  tag: local
  # Empty leaves it to Kubernetes.
  pullPolicy: ""
imagePullSecrets: []

# The Secret with node.pem, node-key.pem, ca.pem and tokens. Empty means the release's name.
secretName: ""

# Kubernetes does not let these change once the StatefulSet exists.
storage:
  size: 20Gi
  # Empty means the cluster's default class.
  className: ""

# The node's --memory. The process takes more, so there is no limit by default.
memory: 256MiB
resources:
  requests: {cpu: "1", memory: 1Gi}

# Further flags, such as --push-allow=hooks.example.com.
extraArgs: []
# As in a container, for instance for the OTEL_* variables.
env: []
envFrom: []

service:
  type: ClusterIP
  annotations: {}

# No two nodes run under one value of this label. Empty lets them, as for a trial on one host.
spreadOver: kubernetes.io/hostname
nodeSelector: {}
tolerations: []
topologySpreadConstraints: []
priorityClassName: ""
podAnnotations: {}

# How long a restarted node must stay ready before rollout.sh takes the next.
minReadySeconds: 10
