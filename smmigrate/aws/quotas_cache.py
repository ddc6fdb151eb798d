"""The codes of SageMaker's quotas, kept between commands. Losing the file only costs time."""

import contextlib
import json
import re
import threading
from collections.abc import Mapping

from smmigrate.files import write_whole
from smmigrate.home import home

_VERSION = 1
_CODE = re.compile(r"[a-zA-Z][a-zA-Z0-9-]{1,127}")
_writing = threading.Lock()


class QuotaCodes:
    def __init__(self, account: str) -> None:
        self._path = home() / "cache" / f"quota-codes-{account}.json"

    def load(self) -> dict[str, str]:
        try:
            stored = json.loads(self._path.read_bytes())
            codes = stored["codes"] if stored["version"] == _VERSION else {}
            return {name: code for name, code in codes.items() if _CODE.fullmatch(code)}
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}

    def remember(self, codes: Mapping[str, str]) -> None:
        with _writing, contextlib.suppress(OSError):
            known = self.load()
            if codes.items() <= known.items():
                return
            self._path.parent.mkdir(parents=True, exist_ok=True)
            stored = {"version": _VERSION, "codes": {**known, **codes}}
            write_whole(self._path, json.dumps(stored).encode())
