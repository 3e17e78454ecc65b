# docs/deployment.md says how to build the image and make the secret `intarsia`, which this file only refers to.
apiVersion: v1
kind: ConfigMap
metadata: { name: intarsia }
data:
  INTARSIA_HOST: 0.0.0.0
  INTARSIA_METRICS_PORT: "9090"
  INTARSIA_EXTRACTOR: dns:///extractor:50052
  INTARSIA_INDEXER: dns:///indexer:50053
  INTARSIA_MATCHER: dns:///matcher:50054
---
apiVersion: v1
kind: Service
metadata: { name: redis }
spec:
  clusterIP: None
  selector: { app: intarsia, component: redis }
  ports: [{ name: redis, port: 6379 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: redis }
spec:
  serviceName: redis
  replicas: 1 # More would be separate stores. For failover, give the indexers the URL of a Redis Cluster.
  selector: { matchLabels: { app: intarsia, component: redis } }
  template:
    metadata: { labels: { app: intarsia, component: redis } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, fsGroup: 999 }
      containers:
        - name: redis
          image: redis:7.2
          args:
            [redis-server, --appendonly, "yes", --appendfsync, always, --maxmemory-policy, noeviction, --save, "",
             --maxmemory, 3gb, --requirepass, $(REDISCLI_AUTH)]
          env:
            - { name: REDISCLI_AUTH, valueFrom: { secretKeyRef: { name: intarsia, key: redis-password } } }
          ports: [{ name: redis, containerPort: 6379 }]
          readinessProbe: { exec: { command: [redis-cli, -e, ping] }, periodSeconds: 5, timeoutSeconds: 5 }
          resources: { requests: { cpu: 500m, memory: 4Gi } }
          securityContext: { allowPrivilegeEscalation: false }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 16Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: extractor }
spec:
  clusterIP: None # Headless: the name resolves to every ready pod, and callers take them in turn.
  selector: { app: intarsia, component: extractor }
  ports: [{ name: grpc, port: 50052 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: extractor }
spec:
  replicas: 2
  minReadySeconds: 15 # Callers find a new pod within about ten seconds; the old one stays until then.
  selector: { matchLabels: { app: intarsia, component: extractor } }
  template:
    metadata: { labels: { app: intarsia, component: extractor } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: extractor
          image: intarsia:0.2.0
          command: [intarsia, service, extractor]
          envFrom: [{ configMapRef: { name: intarsia } }]
          env:
            - { name: INTARSIA_SECRET, valueFrom: { secretKeyRef: { name: intarsia, key: secret } } }
          ports:
            - { name: grpc, containerPort: 50052 }
            - { name: metrics, containerPort: 9090 }
          startupProbe: { grpc: { port: 50052, service: liveness }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { grpc: { port: 50052, service: liveness }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { grpc: { port: 50052 }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: { requests: { cpu: "1", memory: 2Gi } }
          securityContext: { allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata: { name: indexer }
spec:
  clusterIP: None
  selector: { app: intarsia, component: indexer }
  ports: [{ name: grpc, port: 50053 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: indexer }
spec:
  replicas: 2
  minReadySeconds: 15 # Callers find a new pod within about ten seconds; the old one stays until then.
  selector: { matchLabels: { app: intarsia, component: indexer } }
  template:
    metadata: { labels: { app: intarsia, component: indexer } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: indexer
          image: intarsia:0.2.0
          command: [intarsia, service, indexer]
          envFrom: [{ configMapRef: { name: intarsia } }]
          env:
            - { name: INTARSIA_SECRET, valueFrom: { secretKeyRef: { name: intarsia, key: secret } } }
            - { name: REDIS_PASSWORD, valueFrom: { secretKeyRef: { name: intarsia, key: redis-password } } }
            - { name: INTARSIA_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis:6379" }
          ports:
            - { name: grpc, containerPort: 50053 }
            - { name: metrics, containerPort: 9090 }
          startupProbe: { grpc: { port: 50053, service: liveness }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { grpc: { port: 50053, service: liveness }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { grpc: { port: 50053 }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: { requests: { cpu: "1", memory: 2Gi } }
          securityContext: { allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata: { name: matcher }
spec:
  clusterIP: None
  selector: { app: intarsia, component: matcher }
  ports: [{ name: grpc, port: 50054 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: matcher }
spec:
  replicas: 2
  minReadySeconds: 15 # Callers find a new pod within about ten seconds; the old one stays until then.
  selector: { matchLabels: { app: intarsia, component: matcher } }
  template:
    metadata: { labels: { app: intarsia, component: matcher } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: matcher
          image: intarsia:0.2.0
          command: [intarsia, service, matcher]
          envFrom: [{ configMapRef: { name: intarsia } }]
          env:
            - { name: INTARSIA_SECRET, valueFrom: { secretKeyRef: { name: intarsia, key: secret } } }
          ports:
            - { name: grpc, containerPort: 50054 }
            - { name: metrics, containerPort: 9090 }
          startupProbe: { grpc: { port: 50054, service: liveness }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { grpc: { port: 50054, service: liveness }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { grpc: { port: 50054 }, periodSeconds: 2, timeoutSeconds: 5 }
          resources: { requests: { cpu: "1", memory: 1Gi } }
          securityContext: { allowPrivilegeEscalation: false }
---
apiVersion: v1
kind: Service
metadata: { name: gateway }
spec:
  selector: { app: intarsia, component: gateway }
  ports: [{ name: grpc, port: 50051 }, { name: http, port: 8080 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: gateway }
spec:
  replicas: 2
  selector: { matchLabels: { app: intarsia, component: gateway } }
  template:
    metadata: { labels: { app: intarsia, component: gateway } }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: gateway
          image: intarsia:0.2.0
          command: [intarsia, service, gateway]
          envFrom: [{ configMapRef: { name: intarsia } }]
          env:
            - { name: INTARSIA_SECRET, valueFrom: { secretKeyRef: { name: intarsia, key: secret } } }
            - { name: INTARSIA_API_KEY, valueFrom: { secretKeyRef: { name: intarsia, key: api-key } } }
            - { name: INTARSIA_READ_KEY, valueFrom: { secretKeyRef: { name: intarsia, key: read-key, optional: true } } }
            - { name: INTARSIA_WORKERS, value: "2" } # About the extractors' cores, for imports to use them all.
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9090 }
          startupProbe: { grpc: { port: 50051, service: liveness }, periodSeconds: 2, failureThreshold: 150 }
          livenessProbe: { grpc: { port: 50051, service: liveness }, timeoutSeconds: 10, failureThreshold: 6 }
          readinessProbe: { grpc: { port: 50051, service: liveness }, periodSeconds: 2, timeoutSeconds: 5 }
          lifecycle: { preStop: { exec: { command: [sleep, "5"] } } } # Until no node routes to it.
          resources: { requests: { cpu: "1", memory: 512Mi } }
          securityContext: { allowPrivilegeEscalation: false }
