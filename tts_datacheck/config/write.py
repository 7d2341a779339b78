"""Writes an edited config in its own syntax, with its order, and its comments where the syntax has any."""

import io
import json
import re

from tts_datacheck.config.read import Config, apply_edits


def render(config: Config) -> bytes:
    if not config.edits and not config.flaws and (config.syntax != "json" or config.text.isascii()):
        return config.text.encode()
    return {"json": _json, "yaml": _yaml, "toml": _toml}[config.syntax](config).encode()


def _json(config: Config) -> str:
    """In ASCII, since trainers read it in the locale's encoding."""
    indent = re.search(r'^([ \t]+)"', config.text, re.MULTILINE)
    text = json.dumps(config.data, indent=indent.group(1) if indent else 2)
    # Lists of numbers go back on one line, as people write them.
    return re.sub(r"\[\n[-+\d.eE,\s]*\]", lambda match: json.dumps(json.loads(match.group())), text) + "\n"


def _yaml(config: Config) -> str:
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
        if yaml.safe_load(text.getvalue()) == config.data:
            return text.getvalue()
    except (YAMLError, yaml.YAMLError):
        pass
    return yaml.safe_dump(config.data, sort_keys=False, allow_unicode=True)


def _toml(config: Config) -> str:
    import tomlkit

    document = tomlkit.parse(config.text)
    apply_edits(document, config.edits)
    return tomlkit.dumps(document)
