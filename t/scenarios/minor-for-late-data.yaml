# 200 late segments of 30 KB beside 14 GB that is compacted: 6 MB is rewritten. A week later the day gets its one major.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, segments: 30, bytes: 480000000, rows: 4000000, state: "{}"}
  - append: {interval: 2024-01-01/P1D, segments: 200, bytes: 30000}
  - expect: {at: 2024-01-01, verdict: due, mode: minor, code: state_differs, message: 200 of 230 segments need compaction}
  - wait: PT1S
  - expect:
      running:
        - segments: 200
          bytes: 6000000
          payload: {ioConfig: {dropExisting: true, inputSpec: {segments: 200}}, context: {useConcurrentLocks: true}}
  - wait: P7D
  - expect: {tasks: 1, segments: 31, bytesRewritten: 6000000, bytesIngested: 6000000}
  - expect: {at: 2024-01-01, verdict: compacted, message: a major follows at 2024-06-08T12:01}
  - wait: P100D
  - expect: {tasks: [{mode: minor}, {mode: major, segments: 31}], verdicts: {compacted: 1}}
