# The optional shared cache. It keeps nothing on disk, and only tocopo may reach it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tocopo-valkey
spec:
  replicas: 1
  selector:
    matchLabels: { app: tocopo-valkey }
  template:
    metadata:
      labels: { app: tocopo-valkey }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: valkey
          image: valkey/valkey:9.1
          args: [--save, "", --maxmemory, 400mb, --maxmemory-policy, allkeys-lru]
          ports:
            - { name: valkey, containerPort: 6379 }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 512Mi }
          readinessProbe:
            tcpSocket: { port: valkey }
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: tocopo-valkey
spec:
  selector: { app: tocopo-valkey }
  ports:
    - { name: valkey, port: 6379 }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tocopo-valkey
spec:
  podSelector:
    matchLabels: { app: tocopo-valkey }
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: tocopo }
