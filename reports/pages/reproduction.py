"""The report of a reproduced study."""

from collections import Counter

from ...runtime.storage import versions
from ..page import Page, Table
from ..reproduction import Reproduction

SECTIONS = {
    "no": "Claims that we do not reproduce",
    "yes": "Claims that we reproduce",
    "not attempted": "Claims not attempted",
}


def page(result: Reproduction) -> Page:
    return Page(
        title=f"{result.study}, reproduced",
        finding=_finding(result),
        verdict=_verdict(result),
        plates=result.plates,
        tables=[*_claim_tables(result), *result.details],
        repeat={**result.settings, "quick": result.quick, "versions": versions("scipy")},
        methods=result.methods,
    )


def _finding(result: Reproduction) -> str:
    counts = Counter(claim.agrees for claim in result.claims)
    finding = (
        f"Of the {counts['yes'] + counts['no']} claims of {result.study} that we tested, we "
        f"reproduce {counts['yes']}"
    )
    finding += f" and miss {counts['no']}." if counts["no"] else "."
    if counts["not attempted"]:
        finding += f" We did not attempt {counts['not attempted']} more."
    return finding


def _verdict(result: Reproduction) -> str:
    sentences = []
    if result.quick:
        sentences.append("This is a quick run at a reduced size: cite the full one.")
    if count := sum(claim.reconstruction for claim in result.claims):
        sentences.append(
            f"Choices of ours, where the paper is silent, bear on {count} of the claims, marked †."
        )
    return " ".join(sentences)


def _claim_tables(result: Reproduction) -> list[Table]:
    claims = result.tables()["claims"]
    claims["claim"] += claims.pop("reconstruction").map({"yes": " †", "no": ""})
    tables = []
    for agrees, title in SECTIONS.items():
        rows = claims[claims["agrees"] == agrees].drop(columns="agrees")
        if len(rows):
            tables.append(Table(title, rows.loc[:, (rows != "").any()], file="claims.csv"))
    return tables
