# Version 2 lacks a partition, so it hides nothing yet. A task now would bury it under version 3.
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2024-01-01/P1D, version: "1", segments: 2}
  - ingest: {interval: 2024-01-01/P1D, version: "2", partition: 0, core: 3}
  - ingest: {interval: 2024-01-01/P1D, version: "2", partition: 2, core: 3}
  - run: {interval: 2024-01-01/P1D, mode: major}
  - wait: P1D
  - expect: {at: 2024-01-01, verdict: unsafe, code: incomplete_version, segments: 2}
  - expect: {tasks: 0, answers: [{accepted: false, message: is unsafe}]}
  - ingest: {interval: 2024-01-01/P1D, version: "2", partition: 1, core: 3}
  - wait: PT1H
  - expect: {tasks: [{segments: 3}], verdicts: {compacted: 1}}
