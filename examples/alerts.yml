# Prometheus alert rules for tampd. Add this file to `rule_files`; the scrape job is taken to be named "tamp".
# A standby reports the same backlog as the leader, so the rules about the backlog look at the leader alone.
# Put the address at which you keep tamp's manual in front of each runbook_url.
groups:
  - name: tamp
    rules:
      - alert: TampNoLeader
        expr: absent(tamp_leader{job="tamp"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#no-tampd-leads
          summary: No tampd is leading, so nothing is being compacted.
          description: See whether tampd runs and reaches its ledger, with "tampctl check --live".

      - alert: TampAuditFinding
        expr: tamp_audit_findings > 0 and on (instance) tamp_leader == 1
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#act-on-a-finding
          summary: "The audit after a task on {{ $labels.datasource }} found rows or segments amiss."
          description: '"tampctl tasks" shows the finding, and "tampctl retry" clears it.'

      # Lower the share to just above what your filters are meant to drop.
      - alert: TampRowsFiltered
        expr: >-
          increase(tamp_filtered_rows_total[1h]) > 0.25 * increase(tamp_read_rows_total[1h])
          and on (instance) tamp_leader == 1
        labels: {severity: critical}
        annotations:
          runbook_url: docs/runbook.md#rows-are-missing
          summary: "A filter dropped {{ $value | humanize }} rows of {{ $labels.datasource }}: over a quarter of those read."
          description: 'If that was not meant, run "tampctl pause", and "tampctl undo" before a kill task runs.'

      - alert: TampConnectionDown
        expr: tamp_connection_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#a-connection-is-down
          summary: "The {{ $labels.connection }} connection of {{ $labels.instance }} is down."
          description: '"tampctl check --live" names the cause.'

      - alert: TampSnapshotStale
        expr: tamp_snapshot_age_seconds > 900
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#the-snapshot-is-stale
          summary: "{{ $labels.instance }} last read the segments {{ $value | humanizeDuration }} ago."
          description: Its verdicts are out of date. Raise the threshold if pollPeriod is this long.

      - alert: TampOutage
        expr: tamp_outage == 1 and on (instance) tamp_leader == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#tasks-fail-everywhere
          summary: Unrelated tasks keep failing, so the fault is probably the cluster's.
          description: '"tampctl tasks" shows the errors. Compaction resumes by itself once a probe succeeds.'

      - alert: TampConfigBroken
        expr: tamp_config_errors > 0 or tamp_config_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#the-config-has-errors
          summary: "The config of {{ $labels.instance }} has errors."
          description: '"tampctl check" gives the file and line.'

      - alert: TampIntervalsStuck
        expr: tamp_intervals{verdict=~"quarantined|error|unsafe"} > 0 and on (instance) tamp_leader == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#intervals-are-stuck
          summary: "{{ $value }} intervals of {{ $labels.datasource }} have the verdict {{ $labels.verdict }}."
          description: '"tampctl candidates" gives the reasons.'

      - alert: TampBacklogOld
        expr: >-
          tamp_oldest_due_age_seconds > 2 * 86400
          and on (instance, datasource) tamp_shadow == 0
          and on (instance) tamp_leader == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#the-backlog-is-old
          summary: "Data of {{ $labels.datasource }} that came {{ $value | humanizeDuration }} ago is still due."
          description: Compaction is not keeping up. See "tampctl status", and raise maxSlots or the weight.

      - alert: TampPauseForgotten
        expr: tamp_intervals{verdict="paused"} > 0 and on (instance) tamp_leader == 1
        for: 1d
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#a-pause-has-lasted-a-day
          summary: "{{ $value }} intervals of {{ $labels.datasource }} have been paused for over a day."
          description: '"tampctl status" says who paused it and why, and "tampctl resume" ends that.'

      - alert: TampUnmanagedGrowth
        expr: >-
          tamp_segments{verdict="unmanaged"} > 1000 and delta(tamp_segments{verdict="unmanaged"}[1d]) > 200
          and on (instance) tamp_leader == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          runbook_url: docs/runbook.md#an-unmanaged-datasource-grows
          summary: "{{ $labels.datasource }} has {{ $value }} segments, gains over 200 a day, and has no config."
          description: '"tampctl advise" writes a file for it.'
