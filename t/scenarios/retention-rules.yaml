# What Druid is about to drop is not worth compacting.
steps:
  - configure: {wiki: "tamp: {shadow: true}"}
  - ingest: {interval: 2024-05-01/P1D, chunks: 4, segments: 2}
  - retention:
      dataSource: _default
      rules: '[{"type": "loadByPeriod", "period": "P30D"}, {"type": "dropForever"}]'
  - expect: {at: 2024-05-02, verdict: excluded, code: retention, message: dropForever}
  - expect: {verdicts: {excluded: 2, due: 2}}
  - wait: P1D
  - expect: {verdicts: {excluded: 3, due: 1}}
  - retention:
      rules: >
        [{"type": "loadByInterval", "interval": "2024-05-01T10:00Z/PT1H"},
         {"type": "dropByInterval", "interval": "2024-05-04/P1D"},
         {"type": "dropBeforeByPeriod", "period": "P31D"}]
  - expect: {due: [{interval: 2024-05-03/P1D}, {interval: 2024-05-01/P1D}]}
  - retention:
      rules: '[{"type": "dropByPeriod", "period": "P30D"}]'
  - expect: {verdicts: {excluded: 1, due: 3}}
  - retention:
      rules: >
        [{"type": "loadPartialByInterval", "interval": "2024-05-01/P1D"}, {"type": "loadPartialByPeriod", "period": "P30D"},
         {"type": "dropForever"}]
  - expect: {verdicts: {excluded: 2, due: 2}}
  # A rule of an unknown type may be one that keeps the data.
  - retention:
      rules: '[{"type": "loadSomehow"}, {"type": "dropForever"}]'
  - expect: {verdicts: {due: 4}}
  - retention:
      rules: '[{"type": "loadPartialForever"}, {"type": "dropForever"}]'
  - expect: {verdicts: {due: 4}}
  - retention:
      rules: '{"type": "dropForever"}'
  - expect: {verdicts: {due: 4}}
  # Without includeFuture, a rule keeps nothing that lies ahead.
  - ingest: {interval: 2024-07-01/P1D}
  - retention:
      rules: '[{"type": "loadByPeriod", "period": "P1Y", "includeFuture": false}, {"type": "dropForever"}]'
  - expect: {verdicts: {due: 4, excluded: 1}}
