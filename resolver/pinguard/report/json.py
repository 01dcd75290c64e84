"""Results for programs. Keys may be added under one schema number, but none changes meaning."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pinguard import __version__
from pinguard.model.elf import Elf, Unread
from pinguard.model.finding import Finding
from pinguard.model.gpu import Gpu
from pinguard.model.remedy import Fix
from pinguard.model.report import ConstraintFile, Package, Report, TargetReport
from pinguard.model.source import Source
from pinguard.model.target import Target
from pinguard.model.text import redact
from pinguard.report import wording

if TYPE_CHECKING:
    from pinguard.model.inspection import InspectedLibrary, Inspection, Link
    from pinguard.model.plan import FleetPlan, ImagePlan, Migration, Refusal

SCHEMA = 1

Data = dict[str, Any]


def verdicts(report: Report, *, written: bool = True) -> str:
    """The result of `check`, `pin` or `releases`."""
    targets = [_result(each, written) for each in report.targets]
    return _document(report.bytes_downloaded, targets, report.skipped)


def facts(report: Report) -> str:
    targets = [_result(each, written=False) | _facts(each.target) for each in report.targets]
    return _document(report.bytes_downloaded, targets, report.skipped)


def tree(inspection: "Inspection") -> str:
    result = _result(TargetReport(inspection.target, (inspection.package,)), written=False)
    result["libraries"] = [_library(library) for library in inspection.libraries]
    return _document(inspection.bytes_downloaded, [result])


def plans(result: "FleetPlan") -> str:
    body = {
        "plans": [_plan(each) for each in result.plans],
        "unserved": [_refusal(each) for each in result.unserved],
        "migration": result.migration and _migration(result.migration),
    }
    return dumps(_head(result.bytes_downloaded) | body)


def dumps(data: Data) -> str:
    # Spelled this way, `##[` has the same value and is no command to a CI runner.
    return json.dumps(_plain(data), indent=2).replace("##", "#\\u0023") + "\n"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, int):
        return value
    return redact(str(value))


def _document(bytes_downloaded: int, targets: list[Data], skipped: Sequence[Finding] = ()) -> str:
    body = {"targets": targets, "skipped": [_finding(f) for f in skipped]}
    return dumps(_head(bytes_downloaded) | body)


def _head(bytes_downloaded: int) -> Data:
    return {"schema": SCHEMA, "pinguard": __version__, "bytes_downloaded": bytes_downloaded}


def _plan(plan: "ImagePlan") -> Data:
    return {
        "image": plan.image,
        **_result(plan.report, written=False),
        "os_packages": plan.os_packages,
        "indexes": plan.indexes,
        "dockerfile": plan.dockerfile,
        "held_back": [asdict(each) for each in plan.held_back],
        "renames": [asdict(each) for each in plan.renames],
        "split": plan.split and _refusal(plan.split),
    }


def _refusal(refusal: "Refusal") -> Data:
    return {"machine": refusal.machine, "findings": [_finding(f) for f in refusal.findings]}


def _migration(migration: "Migration") -> Data:
    return {
        "breaks": [_finding(each) for each in migration.breaks],
        "moves": [asdict(each) for each in migration.moves],
        "diff": migration.diff,
        "commands": migration.commands,
    }


def _result(report: TargetReport, written: bool) -> Data:
    machines = wording.machine_names(report.target)
    return {
        **_target(report.target),
        "label": report.label,
        "verdict": report.verdict.value,
        "complete": report.complete,
        "packages": [_package(package) for package in report.packages],
        "findings": [_finding(f, machines) for f in report.findings],
        "optional": [_finding(f, machines) for f in report.optional],
        "avoided": [_finding(f, machines) for f in report.avoided],
        "constraints": report.constraints,
        "moves": [{"name": m.name, "before": m.before, "after": m.after} for m in report.moves],
        "file": report.file and _file(report.file, written),
        "notes": wording.notes(report),
        "warnings": report.warnings,
    }


def _target(target: Target) -> Data:
    return {
        "name": target.name,
        "cuda": wording.minor(target.cuda),
        "cudnn": wording.minor(target.cudnn),
        "rocm": wording.minor(target.rocm),
        "python": target.python.minor if target.arch else None,
        "glibc": target.libc.version if target.libc.family == "glibc" else None,
        "musl": target.libc.version if target.libc.family == "musl" else None,
        "arch": target.arch or None,
        "exact": target.exact,
        "interpreter": wording.interpreter(target),
        "driver": target.hardware.driver,
        "gpus": [gpu.architecture for gpu in target.hardware.gpus],
        "machines": wording.machine_names(target),
    }


def _facts(target: Target) -> Data:
    return {
        "distro": target.distro and {"name": target.distro.name, "release": target.distro.release},
        "nvcc": wording.minor(target.nvcc),
        "facts": [entry._asdict() for entry in target.provenance],
        "gpu_libraries": wording.gpu_libraries(target),
        "hardware": [_gpu(gpu) for gpu in target.hardware.gpus],
        "mpi": [mpi.to_data() for mpi in target.mpi],
        "environment": wording.loader_variables(target),
        "default_folders": target.default_folders,
        "site_packages": target.python.site_packages,
        "doubts": [{"reason": d.reason, "source": _source(d.source)} for d in target.doubts],
    }


def _gpu(gpu: Gpu) -> Data:
    return {
        "name": gpu.name,
        "vendor": gpu.vendor.name,
        "architecture": gpu.architecture,
        "fp8": gpu.fp8,
    }


def _package(package: Package) -> Data:
    return {
        "name": package.name,
        "version": package.version,
        "verdict": package.verdict.value,
        "reason": package.reason,
        "wheel": package.wheel,
        "architectures": package.architectures,
    }


def _finding(finding: Finding, machines: Sequence[str] = ()) -> Data:
    return {
        "kind": finding.kind.value,
        "severity": finding.severity.value,
        "package": finding.package,
        "version": finding.version,
        "wheel": finding.wheel,
        "file": finding.file,
        "missing": finding.missing,
        "message": finding.message,
        "detail": finding.detail,
        "hint": "; ".join(wording.fixes(finding)) or None,
        "partner": finding.partner,
        "culprit": finding.culprit,
        "source": _source(finding.source),
        "chain": finding.chain,
        "fixes": fixes(finding),
        "machines": finding.machines or machines,
    }


def fixes(finding: Finding) -> list[Data]:
    pins = (each.as_fix() for each in finding.moves)
    return [_fix(each) for each in (*finding.fixes, *pins)]


def _fix(fix: Fix) -> Data:
    place = _source(fix.source) or {"path": None, "line": None}
    return {"description": fix.description, **place, "command": fix.command}


def _source(source: Source | None) -> Data | None:
    return {"path": source.path, "line": source.line} if source else None


def _file(file: ConstraintFile, written: bool) -> Data:
    return {
        "path": file.path.as_posix(),
        "changed": file.changed,
        "written": written and file.changed,
        "added": [{"constraint": pin, "reason": pin.reason} for pin in file.added],
        "lifted": [{"constraint": pin, "reason": pin.reason} for pin in file.lifted],
    }


def _library(library: "InspectedLibrary") -> Data:
    facts = library.facts
    return {
        "path": library.path,
        "role": library.role,
        "unread": facts.reason if isinstance(facts, Unread) else None,
        **(_elf(facts) if isinstance(facts, Elf) else {}),
        "architectures": library.architectures,
        "links": [_link(link) for link in library.links],
    }


def _elf(elf: Elf) -> Data:
    return {
        "machine": elf.machine,
        "soname": elf.soname,
        "needed": elf.needed,
        "rpath": elf.rpath,
        "runpath": elf.runpath,
        "version_needs": [need._asdict() for need in elf.version_needs],
        "version_defs": elf.version_defs,
        "executable_stack": elf.executable_stack,
        "modules": elf.modules,
        "inferred": elf.inferred,
    }


def _link(link: "Link") -> Data:
    return {
        "name": link.name,
        "verdict": link.verdict.value,
        "where": link.where,
        "versions": link.versions,
        "links": [_link(inner) for inner in link.links],
    }
