"""Prints, as JSON, the rows that paimon-rust gives for each statement: WAREHOUSE SQL..."""

import json
import sys

from pypaimon_rust.datafusion import SQLContext

warehouse, *statements = sys.argv[1:]
context = SQLContext()
context.register_catalog("paimon", {"warehouse": warehouse})
results = [
    [list(row.values()) for batch in context.sql(statement) for row in batch.to_pylist()]
    for statement in statements
]
print(json.dumps(results))
