# The forecast assumes a slow runner until there is history. It names the changes that would lose data.
main: "maxSlots: 2"
steps:
  - configure: {wiki: ""}
  - ingest: {interval: 2023-01-01/P1D, chunks: 10, segments: 4}
  - tasks: [{takes: PT2M}]
  - expect: {forecast: {tasks: 10, rewriteBytes: 40000000, segmentsAfter: 10, fromHistory: false}}
  - wait: PT1H
  - ingest: {interval: 2024-01-01/P1D, chunks: 100, segments: 4}
  - expect: {forecast: {tasks: 100, minutes: 100, fromHistory: true}}
  - wait: PT101M
  - expect: {forecast: {tasks: 0, minutes: 0}}
  - configure:
      wiki: "transformSpec: {filter: {type: selector, dimension: page, value: x}}"
  - expect: {forecast: {tasks: 110, dropsData: [transformSpec.filter]}}
  # Each field is named once, however many states differ in it.
  - ingest: {interval: 2022-01-01/P1D, state: "{}"}
  - configure:
      wiki: |
        granularitySpec: {rollup: true}
        transformSpec: {filter: {type: selector, dimension: page, value: x}}
  - expect: {forecast: {dropsData: [granularitySpec.rollup, transformSpec.filter]}}
