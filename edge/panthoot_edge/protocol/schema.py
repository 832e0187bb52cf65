"""The JSON Schema of the messages."""

import json
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from panthoot_edge.protocol.messages import KINDS, Resend


def schema() -> dict[str, Any]:
    """`python -m panthoot_edge.protocol.schema > docs/messages.schema.json` writes it."""
    kinds: list[type[BaseModel]] = [*KINDS.values(), Resend]
    _, whole = models_json_schema([(kind, "validation") for kind in kinds], title="Panthoot messages")
    for own in whole["$defs"].values():
        numbered = {"v", "stream", "seq", "id"}.intersection(own["properties"])
        own["required"] = sorted({*own["required"], *numbered})
        for name, field in own["properties"].items():
            for noise in ("title", *["default"] * (name in numbered)):
                field.pop(noise, None)
    any_kind = [{"$ref": f"#/$defs/{kind.__name__}"} for kind in kinds]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "anyOf": any_kind} | whole


if __name__ == "__main__":
    print(json.dumps(schema(), indent=1))
