# Run with `promtool test rules alerts.test.yml`.
rule_files: [alerts.yml]
tests:
  - name: a good day
    interval: 1m
    input_series:
      - { series: tocopo_ready, values: 1+0x20 }
      - { series: 'tocopo_requests_total{route="/v1/predict", status="200"}', values: 0+100x20 }
      - { series: 'tocopo_requests_total{route="/v1/predict", status="429"}', values: 0+1x20 }
      - { series: 'tocopo_request_seconds_bucket{route="/v1/predict", le="0.128"}', values: 0+100x20 }
      - { series: 'tocopo_request_seconds_bucket{route="/v1/predict", le="+Inf"}', values: 0+100x20 }
      - { series: tocopo_failed_functions_total, values: 3+0x20 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 20m, exp_samples: [] }
  - name: a bad day
    interval: 1m
    input_series:
      - { series: tocopo_ready, values: 0+0x20 }
      - { series: 'tocopo_requests_total{route="/v1/predict", status="200"}', values: 0+100x20 }
      - { series: 'tocopo_requests_total{route="/v1/predict", status="429"}', values: 0+10x20 }
      - { series: 'tocopo_request_seconds_bucket{route="/v1/predict", le="4.096"}', values: 0+90x20 }
      - { series: 'tocopo_request_seconds_bucket{route="/v1/predict", le="+Inf"}', values: 0+100x20 }
      - { series: tocopo_failed_functions_total, values: 0+1x20 }
      - { series: 'tocopo_reloads_total{result="refused"}', values: 0+0x15 1+0x5 }
      - { series: 'tocopo_shared_cache_total{result="error"}', values: 0+30x20 }
    promql_expr_test:
      - { expr: 'count(ALERTS{alertstate="firing"})', eval_time: 20m, exp_samples: [{ value: 6 }] }
