"""The comment that makes the line under it pinguard's, in a constraint file or a pyproject.toml."""

import re

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from pinguard.model.report import PIN_MARK, Pin

_CAP_REASON = re.compile(r"from ([^\s+]+)\S* on: ")


def comment_for(pin: Pin, reason: str) -> str:
    """It names its pin, so that it claims no other line if that one is deleted."""
    return f"{PIN_MARK} {reason} {_claim(pin)}"


def marked_pin(comment: str, line: str) -> Pin | None:
    """None if the line is the user's, whatever stands above it."""
    if not comment.lstrip().startswith(PIN_MARK):
        return None
    try:
        requirement = Requirement(line.strip())
    except InvalidRequirement:
        return None
    operators = [specifier.operator for specifier in requirement.specifier]
    if operators not in (["!="], ["<"]) or requirement.marker or requirement.extras:
        return None
    said = comment.strip().removeprefix(PIN_MARK)
    reason, claims, claim = said.rpartition(" [skips ")
    reason = (reason if claims else said).strip()
    pin = Pin(canonicalize_name(requirement.name), str(requirement.specifier), reason)
    if claims:
        return pin if f"[skips {claim}" == _claim(pin) else None
    # Comments from release 0.1.0 name no pin. Only those of a `<` start with its version.
    cap = _CAP_REASON.match(reason)
    return pin if (pin.specifier == f"<{cap[1]}" if cap else operators == ["!="]) else None


def _claim(pin: Pin) -> str:
    return f"[skips {pin.name} {pin.specifier.replace('!=', '').replace('<', 'from ')}]"
