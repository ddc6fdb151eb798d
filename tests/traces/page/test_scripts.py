import base64
import hashlib
import re

import pytest

from smmigrate.errors import UserError
from smmigrate.traces.page import scripts


def test_the_policy_allows_just_the_embedded_scripts():
    embedded = scripts.embed(['const a = "</SCRIPT><!--";'], {"data": "AAAA"})
    library, own = re.findall(r"<script>(.*?)</script>", embedded.elements, re.DOTALL | re.I)
    assert "Bokeh Contributors" in library
    assert own.endswith(r'const a = "\x3C/SCRIPT>\x3C!--";')
    digests = (base64.b64encode(hashlib.sha256(each.encode()).digest()) for each in (library, own))
    allowed = " ".join(f"'sha256-{digest.decode()}'" for digest in digests)
    assert embedded.policy.startswith(f"default-src 'none'; script-src {allowed};")


def test_a_missing_library_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(scripts, "find_spec", lambda name: None)
    with pytest.raises(UserError, match=r"bokeh is not installed\. Run: pip install"):
        scripts.embed([], {})
