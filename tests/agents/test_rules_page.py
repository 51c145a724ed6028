"""The reference page lists every rule, and the parameters and priors that the code declares."""

from pathlib import Path

from mesa_reciprocity.agents import Discrete, Rule, list_rules

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")


def row(owner, name, parameter):
    if isinstance(parameter, Discrete):
        fitted, prior = ", ".join(map(str, parameter.fit_over)), "summed out"
    else:
        span = parameter.fit_over or (parameter.low, parameter.high)
        fitted = "the game's payoffs" if span == "payoffs" else f"{span[0]:g} to {span[1]:g}"
        fitted += {"payoff": " × span", "1/payoff": " / span", None: ""}[parameter.unit]
        typical = "middle" if parameter.prior.typical is None else f"{parameter.prior.typical:g}"
        prior = f"{typical}, {parameter.prior.width:g}, {parameter.prior.spread:g}"
    fitted += "" if parameter.fitted else ", if freed"
    return f"| {owner} | `{name}` | {parameter.doc} | {parameter.default:g} | {fitted} | {prior} |"


def parameter_rows():
    yield row("all", "lapse", Rule.lapse)
    for rule in list_rules().values():
        for name, parameter in rule.parameters().items():
            if name != "lapse":
                yield row(f"`{rule.name}`", name, parameter)


def test_every_rule_is_described():
    assert [name for name in list_rules() if f"`{name}`" not in PAGE] == []


def test_the_table_of_parameters_is_current():
    assert [line for line in parameter_rows() if line not in PAGE] == []
