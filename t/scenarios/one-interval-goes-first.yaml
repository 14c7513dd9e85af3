# A config that drops data is announced, also on segments that were never compacted. One interval then goes first.
steps:
  - configure:
      wiki: |
        dimensionsSpec: {dimensions: [{type: long, name: k}]}
        transformSpec: {filter: {type: not, field: {type: selector, dimension: user, value: PereBot}}}
      other: ""
  - ingest: {interval: 2024-01-01/P1D, chunks: 4, segments: 3, dimensions: "k,user"}
  - ingest: {dataSource: other, interval: 2024-01-01/P1D, chunks: 3, segments: 3}
  - expect: {forecast: {dropsData: [dimensionsSpec.dimensions, transformSpec.filter]}}
  - expect: {at: 2024-01-01, losses: [will drop the rows, '"type":"istrue"', will drop "user", may convert "k"]}
  - wait: PT30S
  - expect: {running: 4}
  - expect: {at: 2024-01-01, verdict: due, message: waits until the first task}
  - restart: {}
  - wait: PT1M
  - expect: {running: 3, outcomes: {succeeded: 4}}
  - wait: PT1H
  # Each new loss is tried anew, by hand too, and a task that publishes nothing has shown nothing.
  - configure: {wiki: "granularitySpec: {queryGranularity: HOUR}", other: null}
  - tasks: [{outcome: held, hold: would_drop_too_many, error: too many}]
  - run: {}
  - wait: PT90S
  - expect: {running: 1, outcomes: {succeeded: 7, held: 1}}
