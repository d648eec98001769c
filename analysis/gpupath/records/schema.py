"""The JSON Schema of one record. `python -m gpupath.records.schema` prints docs/records.schema.json."""

import json
from typing import Any

from gpupath.records.model import RECORD, SCHEMA


def json_schema() -> dict[str, Any]:
    schema = RECORD.json_schema()
    # The classes have defaults for these, and every writer gives them.
    for form in schema["$defs"].values():
        if "record" in form["properties"]:
            form["required"] = ["schema", "record", *form["required"]]
    title = f"A line of gpupath's results, schema {SCHEMA}"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title, **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
