"""A tool's JSON schema, from the type of its arguments."""

import msgspec

from pi_core.ai.messages import Json


def schema_of(args_type: type) -> Json:
    (root,), definitions = msgspec.json.schema_components([args_type])
    schema: Json = definitions[root["$ref"].rpartition("/")[2]]
    return schema
