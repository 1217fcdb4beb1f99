apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  replicas: 3
  # No server is ready without a second one.
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: nats }
  template:
    metadata:
      labels: { app: nats }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app: nats }
      containers:
        - name: nats
          image: nats:2.15.1-alpine
          command: [nats-server, --config, /etc/nats/troupe/cluster.conf]
          envFrom:
            - secretRef: { name: nats-passwords }
          env:
            - name: NATS_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - { name: NATS_LISTEN, value: "0.0.0.0:4222" }
            - { name: NATS_CLUSTER_LISTEN, value: "0.0.0.0:6222" }
            - { name: NATS_LEAF_LISTEN, value: "0.0.0.0:7422" }
            - { name: NATS_MONITOR_LISTEN, value: "0.0.0.0:8222" }
            - name: NATS_ROUTES
              value: '["nats://nats-0.nats:6222", "nats://nats-1.nats:6222", "nats://nats-2.nats:6222"]'
            - { name: NATS_DATA, value: /data }
            - { name: NATS_TLS_CA, value: /etc/nats/tls/ca.pem }
            - { name: NATS_TLS_CERT, value: /etc/nats/tls/server.pem }
            - { name: NATS_TLS_KEY, value: /etc/nats/tls/server.key }
          ports:
            - { name: clients, containerPort: 4222 }
            - { name: routes, containerPort: 6222 }
            - { name: leaves, containerPort: 7422 }
            - { name: monitor, containerPort: 8222 }
          # Passes once this server's streams have caught up, which holds a rolling update until then.
          startupProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: { path: "/healthz?js-server-only=true", port: monitor }
            timeoutSeconds: 5
          # It leaves out the quorum, which a restart would not bring back.
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            periodSeconds: 30
            timeoutSeconds: 5
          lifecycle:
            # While it drains, the server ignores the SIGTERM that follows.
            preStop:
              exec: { command: [sh, -c, "kill -USR2 1 && sleep 1"] }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/nats/troupe, readOnly: true }
            - { name: logins, mountPath: /etc/nats/secrets/logins, readOnly: true }
            - { name: tls, mountPath: /etc/nats/tls, readOnly: true }
            - { name: data, mountPath: /data }
      volumes:
        - name: config
          configMap: { name: nats-config }
        - name: logins
          secret: { secretName: nats-logins }
        - name: tls
          secret: { secretName: nats-tls }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector: { app: nats }
  ports:
    - { name: clients, port: 4222 }
    - { name: routes, port: 6222 }
---
# Make it a LoadBalancer to let boards in.
apiVersion: v1
kind: Service
metadata:
  name: nats-leaves
spec:
  selector: { app: nats }
  ports:
    - { name: leaves, port: 7422 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: nats }
---
# Routes are for the servers alone, and the monitoring port, which has no password, for the kubelet.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: { app: nats }
  ingress:
    - ports: [{ port: clients }, { port: leaves }]
    - ports: [{ port: routes }]
      from:
        - podSelector:
            matchLabels: { app: nats }
