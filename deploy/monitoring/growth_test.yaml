# promtool test rules deploy/monitoring/growth_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1h

tests:
  # Each load grows by 24 a day, so 14 days after the fourth it is 432.
  - name: a fleet fills up if its growth reaches the sum of its limits, and no target is unlimited
    interval: 1h
    input_series:
      - {series: 'moorage_target_info{family="fleet", target="a", fleet="eu"}', values: 1x96}
      - {series: 'moorage_target_info{family="fleet", target="b", fleet="eu"}', values: 1x96}
      - {series: 'moorage_target_load{family="fleet", target="a", resource="cpu"}', values: 0+1x96}
      - {series: 'moorage_target_load{family="fleet", target="b", resource="cpu"}', values: 0x96}
      - {series: 'moorage_target_limit{family="fleet", target="a", resource="cpu"}', values: 200x96}
      - {series: 'moorage_target_limit{family="fleet", target="b", resource="cpu"}', values: 100x96}
      - {series: 'moorage_target_load{family="fleet", target="a", resource="gpu"}', values: 0+1x96}
      - {series: 'moorage_target_load{family="fleet", target="b", resource="gpu"}', values: 0x96}
      - {series: 'moorage_target_limit{family="fleet", target="a", resource="gpu"}', values: 200x96}
      - {series: 'moorage_target_limit{family="fleet", target="b", resource="gpu"}', values: 250x96}
      - {series: 'moorage_target_load{family="fleet", target="a", resource="placements"}', values: 0+1x96}
      - {series: 'moorage_target_load{family="fleet", target="b", resource="placements"}', values: 0x96}
      - {series: 'moorage_target_limit{family="fleet", target="a", resource="placements"}', values: 200x96}
    alert_rule_test:
      - {alertname: MoorageFleetFillingUp, eval_time: 2d}
      - alertname: MoorageFleetFillingUp
        eval_time: 4d
        exp_alerts:
          - exp_labels: {severity: warning, family: fleet, fleet: eu, resource: cpu}
            exp_annotations: {summary: "At the last week's rate, the fleet targets of eu run out of cpu within 14 days."}
