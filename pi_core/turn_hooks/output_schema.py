"""Holds the final answer to a JSON Schema, and sends the model back on a mismatch."""

import json
import re
from itertools import islice
from typing import Any, NoReturn

from pi_core.agent.messages import CustomMessage
from pi_core.agent.turn_hook import TurnContext, TurnHook
from pi_core.agent.verdicts import Again, Stop, unfenced
from pi_core.ai.messages import AssistantMessage, Json
from pi_core.errors import ConfigError
from pi_core.system.imports import importing

MAX_RETURNS = 3
MAX_FAULTS = 10


def schema_instructions(schema: Json) -> str:
    text = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    return f"Your final answer must be one JSON value that fits this JSON Schema, with no other text:\n{text}"


def validator_for(schema: Json) -> Any:
    """It fetches no `$ref`. Raises `ConfigError` for a schema that is malformed or refers elsewhere."""
    with importing("jsonschema"):
        import jsonschema
    with importing("referencing"):
        import referencing

    kind = jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ConfigError(f"The output schema is not valid at {error.json_path}: {error.message}.") from None
    if "$id" not in schema and (other := re.search(r'"\$ref": "([^"#][^"]*)"', json.dumps(schema))):
        raise ConfigError(f"The output schema refers to {other[1]}. Put that part under $defs instead.")
    return kind(schema, registry=referencing.Registry())


class OutputSchema(TurnHook):
    def __init__(self, schema: Json) -> None:
        self._validator = validator_for(schema)
        self._returns = 0

    async def review(self, turn: TurnContext, answer: AssistantMessage) -> Again | Stop | None:
        if not (faults := "\n".join(self._faults(answer))):
            return None
        self._returns += 1
        if self._returns > MAX_RETURNS:
            reason = (
                f"The answer does not fit the output schema. Simplify that, or change the model.\n{faults}"
            )
            return Stop(reason, cause="schema_mismatch")
        note = f"Your answer does not fit the schema:\n{faults}\nAnswer again, with only the JSON."
        return Again([CustomMessage("output-schema", note, display=True)])

    def _faults(self, answer: AssistantMessage) -> list[str]:
        try:
            value = json.loads(unfenced(answer.text), parse_constant=_refuse_constant)
        except (ValueError, RecursionError) as error:
            return [f"It is not JSON: {error}"]
        try:
            errors = list(islice(self._validator.iter_errors(value), MAX_FAULTS))
        except Exception as error:  # such as a reference that leads nowhere
            self._returns = MAX_RETURNS
            return [f"The schema cannot be applied: {str(error)[:300]}"]
        return [f"{error.json_path}: {error.message[-300:]}" for error in errors]


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no number")
