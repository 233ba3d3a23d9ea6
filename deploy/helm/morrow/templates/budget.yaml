apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "morrow.labels" . }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ include "morrow.labels" . }}
