# While one datasource is only probed, the others go on. If its days are bad by themselves, the probing ends too.
main: "maxSlots: 2"
steps:
  - configure: {bad: "tamp: {maxAttempts: 2}", wiki: ""}
  - ingest: {dataSource: bad, interval: 2024-01-01/P1D, chunks: 8, segments: 2}
  - tasks: [{dataSource: bad, outcome: failed}]
  - wait: PT10H
  - expect: {outage: true, verdicts: {due: 8}}
  - ingest: {interval: 2024-01-01/P1D, segments: 2}
  - wait: PT2M
  - expect: {at: 2024-01-01, verdict: compacted}
  - wait: P7D
  - expect: {verdicts: {compacted: 1, quarantined: 8}}
