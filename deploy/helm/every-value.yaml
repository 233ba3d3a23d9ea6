# Sets each of the chart's values, for .ci/run and scripts/kubernetes.sh.
replicas: 5
image: {repository: registry.example/morrow, tag: "1.0", pullPolicy: Always}
imagePullSecrets: [{name: registry}]
secretName: certificates
storage: {size: 1Ti, className: local-ssd}
memory: 2GiB
resources:
  requests: {cpu: "4", memory: 6Gi}
extraArgs: ["--push-allow=*.example.com"]
env: [{name: OTEL_SERVICE_NAME, value: timers}]
envFrom: [{secretRef: {name: object-store}}]
service:
  type: LoadBalancer
  annotations: {example.com/internal: "true"}
spreadOver: topology.kubernetes.io/zone
nodeSelector: {disk: ssd}
tolerations: [{key: dedicated, operator: Exists}]
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: example.com/rack
    whenUnsatisfiable: ScheduleAnyway
    labelSelector: {matchLabels: {app.kubernetes.io/name: full}}
priorityClassName: system-cluster-critical
podAnnotations: {prometheus.io/scrape: "true"}
minReadySeconds: 30
