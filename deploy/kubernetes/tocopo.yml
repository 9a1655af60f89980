# Stateless replicas. docs/operations.md says what to set up first.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tocopo
spec:
  selector:
    matchLabels: { app: tocopo }
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  template:
    metadata:
      labels: { app: tocopo }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "8080" }
    spec:
      # Otherwise the Service sets TOCOPO_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The drain, and then the longest review that may be in progress.
      terminationGracePeriodSeconds: 300
      containers:
        - name: tocopo
          image: tocopo:0.1.0
          ports:
            - { name: http, containerPort: 8080 }
          env:
            - { name: TOCOPO_DRAIN_SECONDS, value: "10" }
            - { name: TOCOPO_SHARED_CACHE, value: "redis://tocopo-valkey:6379" }
            - name: TOCOPO_API_KEYS
              valueFrom:
                secretKeyRef: { name: tocopo, key: api-keys }
          resources:
            # The CPU limit sets the number of workers.
            requests: { cpu: "2", memory: 1Gi }
            limits: { cpu: "2", memory: 2Gi }
          startupProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 3
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
---
apiVersion: v1
kind: Service
metadata:
  name: tocopo
spec:
  selector: { app: tocopo }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tocopo
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: tocopo }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 60 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tocopo
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: tocopo }
