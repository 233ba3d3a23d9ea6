apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}
  labels: {{ include "morrow.labels" . }}
spec:
  serviceName: {{ .Release.Name }}-nodes
  replicas: {{ .Values.replicas }}
  # In order, the first pod would wait for ever for a majority.
  podManagementPolicy: Parallel
  # Under Parallel, a rolling update deletes one pod while another is unready, and ignores the
  # disruption budget. So deploy/kubernetes/rollout.sh replaces the pods.
  updateStrategy:
    type: OnDelete
    rollingUpdate: null # or an apply over the first release's manifest is refused
  minReadySeconds: {{ .Values.minReadySeconds }}
  selector:
    matchLabels: {{ include "morrow.labels" . }}
  template:
    metadata:
      labels: {{ include "morrow.labels" . }}
      {{- include "morrow.optional" (dict "indent" 6 "fields" (dict "annotations" .Values.podAnnotations)) }}
    spec:
      # A node reads MORROW_* variables, and service links have such names.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.spreadOver }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: {{ quote . }}
              labelSelector:
                matchLabels: {{ include "morrow.labels" $ }}
      {{- end }}
      {{- $placement := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "topologySpreadConstraints" "priorityClassName" }}
      {{- include "morrow.optional" (dict "indent" 6 "fields" $placement) }}
      containers:
        - name: node
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          args:
            - --id=$(POD)
            - --data-dir=/data/node
            - --listen=0.0.0.0:7420
            - --advertise=$(POD).$(DOMAIN):7420
            - --join={{ include "morrow.join" . }}
            - --bootstrap-expect={{ .Values.replicas }}
            - --tls-cert=/etc/morrow/node.pem
            - --tls-key=/etc/morrow/node-key.pem
            - --auth-file=/etc/morrow/tokens
            - --memory={{ .Values.memory }}
            - --log-format=json
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: DOMAIN
              value: {{ .Release.Name }}-nodes.$(NAMESPACE).svc
            # The command line reads it too, under kubectl exec.
            - {name: MORROW_TLS_CA, value: /etc/morrow/ca.pem}
            # Or a removed node would end at each start, now and whenever its volume is used again.
            # As a variable, it does not stop the first release.
            - {name: MORROW_WHEN_REMOVED, value: rejoin}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- $given := dict "imagePullPolicy" .Values.image.pullPolicy "envFrom" .Values.envFrom "resources" .Values.resources }}
          {{- include "morrow.optional" (dict "indent" 10 "fields" $given) }}
          ports:
            - {name: api, containerPort: 7420}
            - {name: raft, containerPort: 7421}
            - {name: actors, containerPort: 7422}
          startupProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTPS}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: api, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: secrets, mountPath: /etc/morrow, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: {{ .Values.secretName | default .Release.Name | quote }}, defaultMode: 0440}
        # For the rows of `morrow import`. Past a size limit, the node would be evicted with them.
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: {{ .Values.storage.size }}}
        {{- include "morrow.optional" (dict "indent" 8 "fields" (dict "storageClassName" .Values.storage.className)) }}
