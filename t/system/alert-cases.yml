# For `promtool test rules`: series on which the rules that wait for hours must fire, and others on which they must not.
rule_files: [../../examples/alerts.yml]
evaluation_interval: 5m
tests:
  - interval: 5m
    input_series:
      - {series: 'tamp_leader{job="tamp", instance="a"}', values: "1x400"}
      - {series: 'tamp_leader{job="tamp", instance="b"}', values: "0x400"}
      - {series: 'tamp_intervals{instance="a", datasource="wiki", verdict="paused"}', values: "12x400"}
      - {series: 'tamp_intervals{instance="b", datasource="wiki", verdict="paused"}', values: "12x400"}
      - {series: 'tamp_intervals{instance="a", datasource="resumed", verdict="paused"}', values: "3x100 0x300"}
      - {series: 'tamp_segments{instance="a", datasource="growing", verdict="unmanaged"}', values: "900+1x400"}
      - {series: 'tamp_segments{instance="a", datasource="archive", verdict="unmanaged"}', values: "5000x400"}
      - {series: 'tamp_read_rows_total{instance="a", datasource="wiki"}', values: "0+100x400"}
      - {series: 'tamp_filtered_rows_total{instance="a", datasource="wiki"}', values: "0+50x400"}
      - {series: 'tamp_read_rows_total{instance="a", datasource="bots"}', values: "0+100x400"}
      - {series: 'tamp_filtered_rows_total{instance="a", datasource="bots"}', values: "0+5x400"}
    promql_expr_test:
      - expr: count by (alertname, datasource) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="TampRowsFiltered", datasource="wiki"}', value: 1}
      - expr: count by (alertname, datasource) (ALERTS{alertstate="firing"})
        eval_time: 30h
        exp_samples:
          - {labels: '{alertname="TampRowsFiltered", datasource="wiki"}', value: 1}
          - {labels: '{alertname="TampPauseForgotten", datasource="wiki"}', value: 1}
          - {labels: '{alertname="TampUnmanagedGrowth", datasource="growing"}', value: 1}
