apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "morrow.labels" . }}
  {{- include "morrow.optional" (dict "indent" 2 "fields" (dict "annotations" .Values.service.annotations)) }}
spec:
  type: {{ .Values.service.type }}
  selector: {{ include "morrow.labels" . }}
  ports:
    - {name: api, port: 7420}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nodes
  labels: {{ include "morrow.labels" . }}
spec:
  clusterIP: None
  # No node is ready until the nodes have found each other.
  publishNotReadyAddresses: true
  selector: {{ include "morrow.labels" . }}
  ports:
    - {name: api, port: 7420}
    - {name: raft, port: 7421}
    - {name: actors, port: 7422}
