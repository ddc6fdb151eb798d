"""The plan file: an audit's findings, laid out for a person to read and trim."""

import bisect
import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from smmigrate.audit.report import Action, Kind, Report
from smmigrate.cleanup.plan_text import load_json
from smmigrate.errors import UserError
from smmigrate.files import write_whole

VERSION = 1
_HELP = (
    "smmigrate cleanup acts only on entries whose action is delete. "
    "To spare one, remove it or change its action to keep."
)
_FIRST_LINE = ("action", "kind", "resource")
_ACCOUNT = re.compile(r"[0-9]{12}")
_ROLE = re.compile(r"arn:[a-z-]+:iam::([0-9]{12}):role/\S+")


@dataclass(frozen=True)
class Entry:
    """A `delete` finding. Everything in it is a claim, until AWS's own records bear it out."""

    account: str
    region: str
    kind: Kind
    resource: str
    job: str | None = None
    objects: int | None = None


@dataclass(frozen=True, order=True)
class Spared:
    """A `review` or `keep` finding. What it leaves out is empty, and then fits any."""

    resource: str
    account: str = ""
    region: str = ""


@dataclass(frozen=True)
class Plan:
    account: str
    # Whatever was written at or after this whole second stays.
    cutoff: datetime
    entries: tuple[Entry, ...]
    # By account, the role that the audit entered it through.
    roles: Mapping[str, str]
    # What the audit covered.
    accounts: tuple[str, ...]
    regions: tuple[str, ...]
    # Sorted.
    spared: tuple[Spared, ...] = ()

    @property
    def left_alone(self) -> int:
        return len(self.spared)

    def spared_within(self, entry: Entry) -> str | None:
        """Something that the plan says to spare, and that would go with this entry."""
        in_s3 = entry.kind is Kind.S3_PREFIX
        name = entry.resource.removesuffix("/")
        inside = f"{name}/" if in_s3 else f"{name}:"
        for at in range(bisect.bisect_left(self.spared, Spared(name)), len(self.spared)):
            each = self.spared[at]
            if not each.resource.startswith(name):
                break
            # A bucket's name is the same everywhere. Each account and region has its own logs.
            here = each.account in ("", entry.account) and each.region in ("", entry.region)
            if (in_s3 or here) and (each.resource == name or each.resource.startswith(inside)):
                return each.resource
        return None


def write_plan(report: Report, path: Path) -> None:
    # S3 stamps objects in whole seconds. The cutoff is the next one, and the plan waits for it, so
    # what is older than the audit falls before the cutoff, and what follows the plan does not.
    cutoff = report.started.replace(microsecond=0) + timedelta(seconds=1)
    time.sleep(min(1, max(0, cutoff.timestamp() - time.time())))
    fields = report.to_json()
    findings = sorted(fields.pop("findings"), key=lambda each: each["action"] != Action.DELETE)
    head = {
        "version": VERSION,
        "help": _HELP,
        **fields,
        "cutoff": cutoff.isoformat(),
        "roles": {account: role for account, role in report.accounts.items() if role},
    }
    lines = [f"  {_members({name: value})}," for name, value in head.items()]
    body = ",\n".join(map(_finding_text, findings))
    text = "\n".join(["{", *lines, '  "findings": [', body, "  ]", "}\n"])
    try:
        write_whole(path, text.encode("ascii"))
    except OSError as error:
        raise UserError(
            f"cannot write the plan to {path}: {error.strerror}. Give --plan another path."
        ) from error


def _finding_text(finding: dict[str, Any]) -> str:
    first = {name: finding.pop(name) for name in _FIRST_LINE}
    reason = {"reason": finding.pop("reason")}
    return "    {" + ",\n     ".join(map(_members, (first, reason, finding))) + "}"


def _members(fields: Mapping[str, Any]) -> str:
    return json.dumps(fields)[1:-1]


def read_plan(path: Path) -> Plan:
    document = load_json(path)
    try:
        return _parse(document)
    except ValueError as error:
        raise UserError(
            f"{path} cannot be used as a plan: {error}. "
            "Correct it, or write a new one with `smmigrate audit --account --plan FILE`."
        ) from error


def _parse(document: Any) -> Plan:
    if not isinstance(document, dict) or not isinstance(document.get("findings"), list):
        raise ValueError('it has no list of "findings"')
    version = document.get("version")
    if version != VERSION or isinstance(version, bool):
        raise ValueError(
            f'its "version" is {json.dumps(version)[:40]}, and this smmigrate reads {VERSION}'
        )
    account = _account(document, "it")
    roles = _roles(document.get("roles") or {})
    entries = [
        _entry(finding, f"finding {number}", account)
        for number, finding in enumerate(document["findings"], 1)
    ]
    doomed = _without_repeats(each for each in entries if isinstance(each, Entry))
    spared = tuple(sorted(each for each in entries if isinstance(each, Spared)))
    accounts, regions = _names(document, "accounts", "it"), _names(document, "regions", "it")
    return Plan(account, _cutoff(document), doomed, roles, accounts, regions, spared)


def _without_repeats(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    """Of two entries for one thing, the one that allows fewer objects stands."""

    def limit(entry: Entry) -> float:
        return math.inf if entry.objects is None else entry.objects

    unique: dict[tuple[str, ...], Entry] = {}
    for entry in entries:
        name = (entry.account, entry.region, entry.kind, entry.resource)
        unique[name] = min(unique.get(name, entry), entry, key=limit)
    return tuple(unique.values())


def _cutoff(document: Mapping[str, Any]) -> datetime:
    started = _time(document, "started").replace(microsecond=0)
    # The output of `audit --format json` has no cutoff, so the second it started in is spared.
    if "cutoff" not in document:
        return started
    cutoff = _time(document, "cutoff").replace(microsecond=0)
    if cutoff - started > timedelta(seconds=1):
        raise ValueError('its "cutoff" is later than the audit that it comes from')
    return cutoff


def _time(document: Mapping[str, Any], name: str) -> datetime:
    text = _text(document, name, "it")
    try:
        moment = datetime.fromisoformat(re.sub("[Zz]$", "+00:00", text.strip()))
        if moment.tzinfo and moment.year >= 1970:
            return moment.astimezone(timezone.utc)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f'its "{name}" is {text[:40]!r}, not a time like 2027-01-31T09:30:00+00:00')


def _roles(roles: Any) -> dict[str, str]:
    if not isinstance(roles, dict):
        raise ValueError('its "roles" does not map accounts to role ARNs')
    for account, role in roles.items():
        found = _ROLE.fullmatch(role) if isinstance(role, str) else None
        if not found or found[1] != account:
            raise ValueError(f"{role!r} is not the ARN of a role in account {account!r}")
    return roles


def _entry(finding: Any, where: str, account: str) -> Entry | Spared:
    if not isinstance(finding, dict):
        raise ValueError(f"{where} is not an object")
    if _word(finding, "action", where, [each.value for each in Action]) != Action.DELETE:
        resource, *place = (str(finding.get(n) or "") for n in ("resource", "account", "region"))
        return Spared(resource, *(each.strip().lower() for each in place))
    objects = finding.get("objects")
    if objects is not None and (type(objects) is not int or objects < 0):
        raise ValueError(f'the "objects" of {where} is not a count')
    return Entry(
        account=_account(finding, where) if finding.get("account") else account,
        region=_text(finding, "region", where).strip().lower(),
        kind=Kind(_word(finding, "kind", where, [each.value for each in Kind])),
        resource=_text(finding, "resource", where),
        job=_text(finding, "job", where) if finding.get("job") else None,
        # An inventory is older than the audit, so its count says nothing of what was there then.
        objects=None if finding.get("inventory_date") else objects,
    )


def _names(fields: Mapping[str, Any], name: str, where: str) -> tuple[str, ...]:
    names = fields.get(name, [])
    if not isinstance(names, list) or not all(isinstance(each, str) for each in names):
        raise ValueError(f'{where} needs "{name}" to be a list of names in quotes')
    return tuple(names)


def _account(fields: Mapping[str, Any], where: str) -> str:
    account = _text(fields, "account", where).strip()
    if not _ACCOUNT.fullmatch(account):
        raise ValueError(f"{where} names the account {account[:40]!r}, which is not 12 digits")
    return account


def _word(fields: Mapping[str, Any], name: str, where: str, choices: list[str]) -> str:
    word = _text(fields, name, where).strip().lower()
    if word not in choices:
        raise ValueError(f'the "{name}" of {where} is {word[:40]!r}, not one of {choices}')
    return word


def _text(fields: Mapping[str, Any], name: str, where: str) -> str:
    value = fields.get(name)
    if not isinstance(value, str) or not value or re.search("[\ud800-\udfff]", value):
        raise ValueError(f'{where} needs "{name}", as text in quotes')
    return value
