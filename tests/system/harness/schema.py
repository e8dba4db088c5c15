"""Checks replies against schema/protocol.schema.json."""
import json

import jsonschema

from .basics import SOURCE_DIR


def validate(reply, name):
    schema = json.loads((SOURCE_DIR / "schema/protocol.schema.json").read_text())
    jsonschema.Draft7Validator({"$ref": f"#/definitions/{name}",
                                "definitions": schema["definitions"]}).validate(reply)
