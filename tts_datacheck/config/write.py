"""Writes an edited config. Only the values that changed are written anew, wherever its form allows that."""

import contextlib
import io
import json
import re

from tts_datacheck.config import spans, tags
from tts_datacheck.config.read import Config, apply_edits, as_strict_json


def render(config: Config) -> bytes:
    is_as_saved = config.text and not config.edits and not config.flaws
    text = config.text if is_as_saved else {"json": _json, "yaml": _yaml, "toml": _toml}[config.syntax](config)
    is_kept = text.encode(config.encoding, "ignore").decode(config.encoding) == text
    return text.replace("\n", config.line_end).encode(config.encoding if is_kept else "utf-8")


def _json(config: Config) -> str:
    with contextlib.suppress(json.JSONDecodeError):  # it is new, or has slips that only a whole rewrite cures
        strict = as_strict_json(config.text)
        text = spans.edit_values(strict, json.loads(strict), config.data, spans.JSON)
        if repr(json.loads(text)) == repr(config.data) and not _repeats_keys(config):
            return text
    return _whole_json(config)


def _repeats_keys(config: Config) -> bool:
    return any(flaw.raises is None for flaw in config.flaws)


def _whole_json(config: Config) -> str:
    """In ASCII, since trainers read it in the locale's encoding."""
    indent = re.search(r'^([ \t]+)"', config.text, re.MULTILINE)
    text = json.dumps(config.data, indent=indent.group(1) if indent else 2)
    # Lists of numbers go back on one line, as people write them.
    return re.sub(r"\[\n[-+\d.eE,\s]*\]", lambda match: json.dumps(json.loads(match.group())), text) + "\n"


def _yaml(config: Config) -> str:
    import yaml

    with contextlib.suppress(yaml.YAMLError):
        text = spans.edit_values(config.text, tags.load(config.text), config.data, spans.YAML)
        if repr(tags.load(text)) == repr(config.data) and not _repeats_keys(config):
            return text
    return _whole_yaml(config)


def _whole_yaml(config: Config) -> str:
    import yaml
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    editor, text = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 4096
    try:
        document = editor.load(config.text)
        apply_edits(document, config.edits)
        editor.dump(document, text)
        # The two libraries follow different versions of YAML, and the trainer uses PyYAML.
        if (written := tags.load(text.getvalue())) == config.data and _tags(written) == _tags(config.data):
            return text.getvalue()
    except (YAMLError, yaml.YAMLError):
        pass
    return tags.dump(config.data, allow_unicode=True)


def _tags(data: dict[str, object]) -> dict[str, str]:
    return {key: tags.tag_of(value) for key, value in data.items()}


def _toml(config: Config) -> str:
    import tomlkit

    document = tomlkit.parse(config.text)
    apply_edits(document, config.edits)
    return tomlkit.dumps(document)
