# A finding stays in the verdict, through later tasks, until an operator clears it.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, segments: 2}
  - tasks: [{finding: an append was lost}]
  - wait: PT1H
  - tasks: []
  - append: {interval: 2024-01-01/P1D, segments: 5}
  - wait: PT1H
  - expect: {at: 2024-01-01, verdict: compacted, code: audit_finding, message: an append was lost}
  - expect: {tasks: 2, notes: [an audit found a fault]}
  - retry: {}
  - expect: {at: 2024-01-01, code: state_matches}
