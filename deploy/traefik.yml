# For Traefik's file provider. Start each replica with a --drain-seconds of several health checks.
http:
  routers:
    tocopo:
      rule: PathPrefix(`/`)
      service: tocopo
  services:
    tocopo:
      loadBalancer:
        healthCheck: { path: /health/ready, interval: 500ms, timeout: 5s }
        servers:
          - url: http://127.0.0.1:8081
          - url: http://127.0.0.1:8082
