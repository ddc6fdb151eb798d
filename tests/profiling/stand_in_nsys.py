"""Programs that answer as nsys and nvidia-smi do, in a folder to put on PATH."""

import json

NEW, OLD = "--capture-range-end=", "--stop-on-range-end="
_NSYS = """#!/bin/sh
case "$*" in
  --version) echo "NVIDIA Nsight Systems version {version}-1a2b3c"; exit;;
  "profile --help") echo "  --capture-range=  {flag}"; exit;;
esac
echo "$*" >> {log}
{fault}
while [ "$1" != -o ]; do shift; done
report="$2.sqlite"; shift 2
"$@"; status=$?
{write}
exit $status
"""


def install(folder, version="2025.1.3", flag=NEW, *, gpu=True, fails=False, writes=False):
    """Returns the file that lists the arguments of each run."""
    folder.mkdir(exist_ok=True)
    log = folder / "runs"
    nsys = _NSYS.format(
        version=version,
        flag=flag,
        log=json.dumps(str(log)),
        fault="echo no permission >&2; exit 1" if fails else "",
        write='echo > "$report"' if writes else "",
    )
    smi = f"#!/bin/sh\necho {'GPU 0: A10G' if gpu else 'No devices were found'}\n"
    for name, text in {"nsys": nsys, "nvidia-smi": smi}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return log
