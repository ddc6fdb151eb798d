"""What Grafana does to a dashboard's queries before it sends them."""

import re

_VARIABLE = re.compile(r"\$(\w+)|\[\[(\w+?)(?::\w+)?\]\]|\$\{(\w+)(?:\.[^:^}]+)?(?::([^}]+))?\}")


def panel_queries(board):
    """(title, target) for every query."""
    return [(p["title"], target) for p in board["panels"] for target in p.get("targets", ())]


def interpolate(board, query, *, seconds, step, **chosen):
    """`chosen` holds a list of values for a variable. The others are left at All."""
    built_in = {
        "__range": f"{seconds}s",
        "__range_s": str(seconds),
        "__interval": f"{step}s",
        "__rate_interval": "60s",
    }
    variables = {each["name"]: each for each in board["templating"]["list"]}

    def value(found):
        name = found[1] or found[2] or found[3]
        if name in built_in:
            return built_in[name]
        if name == "1":  # label_replace's own.
            return found[0]
        assert found[4] == "regex"
        if name not in chosen:
            return variables[name]["allValue"]
        values = [re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", each) for each in chosen[name]]
        return values[0] if len(values) == 1 else f"({'|'.join(values)})"

    return _VARIABLE.sub(value, query)
