"""Further configs for the inputs of the recorded cases. test_merge.py has a live Druid answer each of them."""

from harness.support import Json


def _filter(**keys: object) -> Json:
    return {"transformSpec": {"filter": keys}}


def _not(**keys: object) -> Json:
    return {"type": "not", "field": keys}


def _any(*fields: Json) -> Json:
    return _filter(type="or", fields=list(fields))


def _dimensions(*dimensions: str | Json) -> Json:
    return {"dimensionsSpec": {"dimensions": list(dimensions)}}


def _metrics(*metrics: str, **settings: object) -> Json:
    """Each reads "type name" or "type name field"."""
    return {"metricsSpec": [dict(zip(("type", "name", "fieldName"), metric.split())) | settings for metric in metrics]}


def _partitions(**keys: object) -> Json:
    return {"tuningConfig": {"partitionsSpec": keys}}


_HOURLY: Json = {"granularitySpec": {"queryGranularity": "HOUR", "rollup": True}}
_DAILY: Json = {"granularitySpec": {"queryGranularity": "DAY", "rollup": True}}
_TIME: Json = {"name": "__time", "type": "long"}

# name: (the case whose inputs it takes, the config)
VARIANTS: dict[str, tuple[str, Json]] = {
    "bound-keeps-nulls": ("nulls", _filter(type="bound", dimension="n", upper="0", ordering="numeric")),
    "not-bound": ("nulls", _any(_not(type="bound", dimension="s", lower=""))),
    "bound-numbers-as-text": ("filter-and-drop", _filter(type="bound", dimension="n", lower="2", upper="5", upperStrict=True)),
    "bound-on-floats": ("hashed-keys", _filter(type="bound", dimension="f", lower="0.1", upper="1", ordering="numeric")),
    "bound-text-as-numbers": ("type-conflict", _dimensions("string_long") | _filter(
        type="bound", dimension="string_long", upper="3.5", ordering="numeric")),
    "selector-coerces": ("hashed-keys", _any({"type": "selector", "dimension": "f", "value": "0.1"},
                                             {"type": "selector", "dimension": "n", "value": "42.0"})),
    "selector-of-null": ("nulls", _filter(type="and", fields=[{"type": "selector", "dimension": "x", "value": None},
                                                              _not(type="selector", dimension="s", value="")])),
    "not-in-lists": ("multi-value", _any(_not(type="in", dimension="kept", values=["a", "z"]))),
    "in-with-null": ("nulls", _filter(type="in", dimension="n", values=["0", None, "x"])),
    "null-in-lists": ("multi-value", _filter(type="null", column="kept")),
    "equals-zeros": ("float-specials", _any({"type": "equals", "column": "x", "matchValueType": "DOUBLE", "matchValue": 0.0},
                                            {"type": "equals", "column": "f", "matchValueType": "STRING", "matchValue": "-1.5"})),
    "not-equals-missing": ("auto-scalar", _any(_not(type="equals", column="extra_long", matchValueType="LONG", matchValue=3))),
    "equals-number-on-text": ("type-conflict", _dimensions("string_long") | _filter(
        type="equals", column="string_long", matchValueType="LONG", matchValue=12)),
    "in-type": ("filter-and-drop", _filter(type="inType", column="n", matchValueType="LONG", values=[20, 69, 3])),
    "range-with-nan": ("float-specials", _filter(type="range", column="x", matchValueType="DOUBLE", lower=0.0)),
    "range-of-text": ("utf16-order", _filter(type="range", column="s", matchValueType="STRING", lower="\U0001F600",
                                             lowerOpen=True)),
    "range-of-time-and-metric": ("rollup-numeric", _filter(type="and", fields=[
        {"type": "range", "column": "__time", "matchValueType": "LONG", "lower": 1709254800000},
        {"type": "range", "column": "count", "matchValueType": "DOUBLE", "upper": 2.5}])),
    "numbers-to-text": ("hashed-keys", _dimensions("n", "x", "f", "missing")),
    "all-to-longs": ("type-conflict", _dimensions(*({"name": name, "type": "long"} for name in (
        "row", "long_double", "double_float", "string_long", "float_string", "missing")))),
    "all-to-floats": ("type-conflict", _dimensions({"name": "long_string", "type": "float"}, {"name": "double_long", "type": "float"},
                                                   {"name": "float_long", "type": "double"}, {"name": "string_double", "type": "double"})),
    "list-handling": ("multi-value", _HOURLY | _metrics("count rows") | _dimensions(
        {"name": "kept", "multiValueHandling": "SORTED_SET"}, {"name": "sorted", "multiValueHandling": "ARRAY", "createBitmapIndex": False})),
    "classic-to-auto": ("nulls", _dimensions(*({"name": name, "type": "auto"} for name in ("s", "n", "x", "never_long", "missing")))),
    "auto-to-classic": ("auto-scalar", _dimensions("s", {"name": "x", "type": "double"}, {"name": "n", "type": "auto", "castToType": "LONG"})),
    "time-listed": ("sorted-by-dimension", _dimensions(_TIME, "fruit", "city")),
    "metrics-from-dimensions": ("nulls", _HOURLY | _dimensions("s") | _metrics(
        "count rows", "longSum whole x", "doubleSum total n", "floatMax most x", "doubleMin least f", "longMax latest __time",
        "longSum nothing missing")),
    "metrics-without-rollup": ("coarser-rollup", _dimensions("fruit") | _metrics("count count", "doubleSum total n")),
    "metrics-dropped": ("rollup-numeric", _metrics("longSum count count", "doubleMax renamed long_max")),
    "pairs-from-rows": ("nulls", {"granularitySpec": {"queryGranularity": "DAY", "rollup": False}} | _dimensions("late") | _metrics(
        "longFirst first n", "doubleLast last x", "floatLast narrow x", "stringFirst text late", "stringLast digits n")),
    "pairs-rolled-up": ("first-last", _DAILY | _metrics("stringFirst string_first string_first", maxStringBytes=3)),
    "pairs-renamed": ("first-last", _DAILY | _metrics("longLast renamed long_last", "doubleFirst double_first gone")),
    "hyper-unique-from-rows": ("filter-and-drop", _HOURLY | _dimensions("fruit") | _metrics(
        "hyperUnique cities city", "hyperUnique numbers n", "hyperUnique notes note", "hyperUnique none missing")),
    "hyper-unique-daily": ("hyper-unique", _DAILY | _dimensions("missing")),
    "all-time-in-hours": ("day-to-hour", {"granularitySpec": {"segmentGranularity": "SIX_HOUR", "queryGranularity": "ALL", "rollup": True}}),
    "hashed-floored-rows": ("multi-value", _HOURLY | _dimensions("set", "kept") | _partitions(type="hashed", numShards=3)),
    "hashed-before-sorting": ("multi-value", _dimensions("kept", "row") | _partitions(
        type="hashed", numShards=3, partitionDimensions=["kept", "missing"])),
    "hashed-by-dimension-order": ("sorted-by-dimension", _partitions(type="hashed", numShards=3)),
    "hashed-with-time-listed": ("sorted-by-dimension", _DAILY | _dimensions(_TIME, "city") | _partitions(type="hashed", numShards=2)),
    "hashed-auto": ("auto-scalar", _partitions(type="hashed", targetRowsPerSegment=160, partitionDimensions=["x", "flag"])),
    "hashed-on-text": ("hashed-keys", _partitions(type="hashed", numShards=4, partitionDimensions=["s"])),
    "single-dim": ("filter-and-drop", _partitions(type="single_dim", maxRowsPerSegment=400, partitionDimension="note")),
}
