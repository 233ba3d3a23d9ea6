# Generated from deploy/helm/morrow by scripts/manifest.sh. docs/install.md says how to make the Secret and the image.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: morrow
  labels: {app.kubernetes.io/name: "morrow"}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: "morrow"}
---
apiVersion: v1
kind: Service
metadata:
  name: morrow
  labels: {app.kubernetes.io/name: "morrow"}
spec:
  type: ClusterIP
  selector: {app.kubernetes.io/name: "morrow"}
  ports:
    - {name: api, port: 7420}
---
apiVersion: v1
kind: Service
metadata:
  name: morrow-nodes
  labels: {app.kubernetes.io/name: "morrow"}
spec:
  clusterIP: None
  # No node is ready until the nodes have found each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: "morrow"}
  ports:
    - {name: api, port: 7420}
    - {name: raft, port: 7421}
    - {name: actors, port: 7422}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: morrow
  labels: {app.kubernetes.io/name: "morrow"}
spec:
  serviceName: morrow-nodes
  replicas: 3
  # In order, the first pod would wait for ever for a majority.
  podManagementPolicy: Parallel
  # Under Parallel, a rolling update deletes one pod while another is unready, and ignores the
  # disruption budget. So deploy/kubernetes/rollout.sh replaces the pods.
  updateStrategy:
    type: OnDelete
    rollingUpdate: null # or an apply over the first release's manifest is refused
  minReadySeconds: 10
  selector:
    matchLabels: {app.kubernetes.io/name: "morrow"}
  template:
    metadata:
      labels: {app.kubernetes.io/name: "morrow"}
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
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: "kubernetes.io/hostname"
              labelSelector:
                matchLabels: {app.kubernetes.io/name: "morrow"}
      containers:
        - name: node
          image: "morrow:local"
          args:
            - --id=$(POD)
            - --data-dir=/data/node
            - --listen=0.0.0.0:7420
            - --advertise=$(POD).$(DOMAIN):7420
            - --join=morrow-0.$(DOMAIN):7420,morrow-1.$(DOMAIN):7420,morrow-2.$(DOMAIN):7420
            - --bootstrap-expect=3
            - --tls-cert=/etc/morrow/node.pem
            - --tls-key=/etc/morrow/node-key.pem
            - --auth-file=/etc/morrow/tokens
            - --memory=256MiB
            - --log-format=json
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: DOMAIN
              value: morrow-nodes.$(NAMESPACE).svc
            # The command line reads it too, under kubectl exec.
            - {name: MORROW_TLS_CA, value: /etc/morrow/ca.pem}
            # Or a removed node would end at each start, now and whenever its volume is used again.
            # As a variable, it does not stop the first release.
            - {name: MORROW_WHEN_REMOVED, value: rejoin}
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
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
          secret: {secretName: "morrow", defaultMode: 0440}
        # For the rows of `morrow import`. Past a size limit, the node would be evicted with them.
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
