"""SARIF 2.1.0, with what GitHub's code scanning asks beyond the standard."""

from collections import Counter
from hashlib import sha256
from itertools import groupby
from urllib.parse import quote

from pinguard import __version__
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.remedy import Fix
from pinguard.model.report import Report, TargetReport
from pinguard.model.source import Source
from pinguard.model.text import one_line, redact
from pinguard.report import wording
from pinguard.report.json import Data, dumps, fixes

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_LEVELS = {Verdict.FAIL: "error", Verdict.WARN: "warning"}
_HELP = {
    Kind.MISSING_LIBRARY: (
        "A library in the wheel links against one that neither the image nor a wheel provides.",
        "Install the library, choose another image, or let `pinguard pin` skip the release.",
    ),
    Kind.MISSING_VERSION: (
        "The wheel needs a symbol version that the image's copy of a library does not define.",
        "Choose a newer image, or let `pinguard pin` skip the release.",
    ),
    Kind.MISSING_SYMBOL: (
        "The wheel was built against another release of a library than the one it would get.",
        "Let `pinguard pin` find releases that fit each other.",
    ),
    Kind.EXECUTABLE_STACK: (
        "From glibc 2.41 the loader refuses to open a library that needs an executable stack.",
        "Let `pinguard pin` skip the release, or choose an image with an older glibc.",
    ),
    Kind.DRIVER_TOO_OLD: (
        "The wheel's CUDA needs a newer driver than the one that was named.",
        "Update the driver, or let `pinguard pin` find a release for an older CUDA.",
    ),
    Kind.NO_GPU_CODE: (
        "The wheel holds neither machine code nor PTX that runs on the GPU that was named.",
        "Choose a release or an index that was built for this GPU.",
    ),
    Kind.BUILD_MISMATCH: (
        "A package is built for, or would be compiled with, another toolkit than the image's.",
        "Choose packages and an image with the same GPU vendor and toolkit major.",
    ),
    Kind.MISSING_CAPABILITY: (
        "The target lacks something that `--require` or the configuration asks for.",
        "Choose another GPU or image, or drop the requirement.",
    ),
    Kind.NOT_CHECKED: (
        "A package or build step could not be judged by reading, so nothing is claimed about it.",
        "Run `pinguard check` inside the built image to judge what was really installed.",
    ),
    Kind.MISSING_MODULE: (
        "The package imports a module that no wheel, nor the image's Python, provides.",
        "Add the package that provides it, or let `pinguard pin` cap the one that dropped it.",
    ),
    Kind.MISSING_NAME: (
        "The package uses, on import, a name that the chosen release of a dependency lacks.",
        "Let `pinguard pin` find a release of the dependency that has the name.",
    ),
    Kind.ABI_MISMATCH: (
        "Compiled or generated code does not fit the NumPy, protobuf or TensorFlow beside it.",
        "Let `pinguard pin` find releases that fit each other.",
    ),
    Kind.FILE_CONFLICT: (
        "A wheel overwrites or removes files of another, and installers do not warn of it.",
        "Install only one of the two.",
    ),
    Kind.BROKEN_REQUIREMENT: (
        "A later step moved a package outside the range that an installed one requires.",
        "Install both in one step, so that the installer keeps both ranges.",
    ),
}


def sarif(report: Report, *, folder: str = ".") -> str:
    """`folder` is the working folder, as seen from the root of the repository."""
    notifications = [
        {"level": "warning", "message": _message([warning])}
        for target in report.targets
        for warning in target.warnings
    ]
    results = [_result(f, each, folder) for each in report.targets for f in each.findings]
    results += [_result(finding, None, folder) for finding in report.skipped]
    _add_line_hashes(results)
    rules = [_rule(kind) for kind in Kind]
    run = {
        "tool": {"driver": {"name": "pinguard", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _add_line_hashes(results: list[Data]) -> None:
    """Code scanning uses this fingerprint alone. As in its own, a count tells equal ones apart."""
    seen: Counter[str] = Counter()
    for prints in (result["partialFingerprints"] for result in results):
        identity = prints["pinguard/v1"][:16]
        seen[identity] += 1
        prints["primaryLocationLineHash"] = f"{identity}:{seen[identity]}"


def _rule(kind: Kind) -> Data:
    description, advice = _HELP[kind]
    return {
        "id": kind.value,
        "shortDescription": {"text": wording.KIND_TITLES[kind]},
        "fullDescription": {"text": description},
        "help": {"text": advice},
    }


def _result(finding: Finding, report: TargetReport | None, folder: str) -> Data:
    # Code scanning drops a result without a place, so one from the command line names its wheel.
    source = wording.place(finding, report) or Source(finding.wheel or finding.package or "image")
    # Without the version and the line, an alert outlives a new release and an edit above it.
    target = report and (report.label or report.target.name)
    what = sorted(finding.missing) or finding.message
    identity = ascii((target, finding.package, finding.kind.value, what))
    edits = [_fix(each, folder) for each in finding.fixes if _can_be_shown(each)]
    return {
        "ruleId": finding.kind.value,
        "ruleIndex": list(Kind).index(finding.kind),
        "level": _LEVELS.get(finding.severity, "note"),
        "message": _message(wording.explanation(finding, report)),
        "locations": [{"physicalLocation": _location(source, folder)}],
        "partialFingerprints": {"pinguard/v1": sha256(identity.encode()).hexdigest()},
        **({"fixes": edits} if edits else {}),
        **({"properties": {"fixes": named}} if (named := fixes(finding)) else {}),
    }


def _fix(fix: Fix, folder: str) -> Data:
    changes = []
    for path, group in groupby(fix.replacements, key=lambda each: each.path):
        replacements = [
            {
                "deletedRegion": {
                    "startLine": r.start,
                    "startColumn": 1,
                    "endLine": r.end,
                    "endColumn": 1,
                },
                "insertedContent": {"text": r.text},
            }
            for r in group
        ]
        place = _location(Source(path), folder)["artifactLocation"]
        changes.append({"artifactLocation": place, "replacements": replacements})
    return {"description": _message([str(fix)]), "artifactChanges": changes}


def _can_be_shown(fix: Fix) -> bool:
    """A line that holds a password would be shown, and applied, without it."""
    return bool(fix.replacements) and all(redact(r.text) == r.text for r in fix.replacements)


def _location(source: Source, folder: str) -> Data:
    path = quote(wording.repository_path(source, folder), errors="backslashreplace")
    return {
        "artifactLocation": {"uri": f"file://{path}" if path.startswith("/") else path},
        "region": {"startLine": source.line or 1},
    }


def _message(lines: list[str]) -> Data:
    """Even in plain text, braces are placeholders (§3.11.5) and `[a](b)` is a link (§3.11.6)."""
    text = "\n".join(map(one_line, lines))
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
