"""How sure a scan may be of its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from tts_datacheck.core.results import Scan
from tts_datacheck.predict.discover import Found
from tts_datacheck.predict.forks import allow_for_a_fork
from tts_datacheck.simulate.route import Walk
from tts_datacheck.trainers.base import Setup

_UNHEARD = "It was not checked whether the words and the voice are right: listen to some clips."


def with_certainty(scan: Scan, found: Found, setup: Setup, walks: Sequence[Walk]) -> Scan:
    trainer, context = found.trainer, found.context
    has_gaps = context.files.unparsed or any(state.gaps or state.not_checked for state in walks)
    shown = {item.rule for item in scan.findings}
    hides_faults = any(item.effect != "advice" and item.rule not in shown for state in walks for item in state.findings)
    certain = context.config is not None and not (scan.before_training or has_gaps or hides_faults)
    return allow_for_a_fork(replace(scan, certain=certain, remarks=(*scan.remarks, _UNHEARD)), trainer, context, setup)
