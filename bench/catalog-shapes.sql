-- Fills druid_segments with :rows rows. The other variables are SQL expressions of the row's number, n.
-- Use: psql -v rows=1000 -v datasource=0 -v hour=n -v version=0 -v partition=0 -v state=0 -v used=true -f catalog-shapes.sql
WITH numbers AS (
  SELECT 'ds_' || (:datasource) AS ds, (:partition) AS p, (:state) AS state, (:used) AS used,
         timestamp '2000-01-01' + (:hour) * interval '1 hour' AS hour,
         timestamp '2024-01-01' + (:version) * interval '1 second' AS version
  FROM generate_series(0, :rows - 1) AS n
), texts AS (
  SELECT ds, p, state, used, to_char(hour, iso) AS a, to_char(hour + interval '1 hour', iso) AS b, to_char(version, iso) AS v
  FROM numbers, (VALUES ('YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')) AS formats (iso)
)
INSERT INTO druid_segments (id, datasource, created_date, start, "end", partitioned, version, used, used_status_last_updated, payload)
SELECT concat_ws('_', ds, a, b, v, nullif(p, 0)), ds, v, a, b, true, v, used, v, convert_to(format(
  '{"dataSource":"%1$s","interval":"%2$s/%3$s","version":"%4$s","loadSpec":{"type":"local","path":"/deep/%1$s/%2$s_%3$s/%4$s/%5$s/index/"},'
  '"dimensions":"channel,page,user","metrics":"added","shardSpec":{"type":"numbered","partitionNum":%5$s,"partitions":0},'
  '"lastCompactionState":{"partitionsSpec":{"type":"dynamic","maxRowsPerSegment":%6$s,"maxTotalRows":9223372036854775807},'
  '"indexSpec":{"bitmap":{"type":"roaring"},"dimensionCompression":"lz4","metricCompression":"lz4","longEncoding":"longs"},'
  '"granularitySpec":{"type":"uniform","segmentGranularity":"HOUR","queryGranularity":{"type":"none"},"rollup":true,"intervals":["%2$s/%3$s"]}},'
  '"binaryVersion":9,"size":1000000,"totalRows":10000}', ds, a, b, v, p, 1000 + state), 'UTF8')
FROM texts;
VACUUM ANALYZE druid_segments;
