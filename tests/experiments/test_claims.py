import json
import math

import pytest

from shallowbook.experiments import Claims, Estimate, _claims

BASIS = {"source": "ours", "support": "observed"}


@pytest.fixture
def shown(monkeypatch):
    outputs = []
    monkeypatch.setattr(_claims, "show", lambda *output: outputs.append(output))
    return outputs


def record(shown):
    return json.loads(json.dumps(shown[-1][2][_claims.CLAIM_KEY], allow_nan=False))


def check(profile="book", name="a", statement="A", value=1, band=(0, 2), control=5, **options):
    claims = Claims("toy", profile=profile)
    claims.check(
        name, statement, value=value, band=band, control=("off", control), **BASIS, **options
    )
    return claims


@pytest.mark.parametrize(
    ("value", "band", "control", "verdict"),
    [
        (1, (0, 2), 5, "holds"),
        (2, (0, 2), -1, "holds"),
        (-9, (None, 0), 1, "holds"),
        (9, (0, math.inf), -1, "holds"),
        (3, (0, 2), 5, "fails"),
        (-1, (0, None), -1, "fails"),
        (1, (0, 2), 2, "fails"),
        (math.nan, (0, 2), 5, "fails"),
        (math.inf, (0, None), -1, "fails"),
        (1, (0, 2), math.nan, "fails"),
        (1, (0, 2), math.inf, "fails"),
    ],
)
def test_the_verdict_is_computed(shown, value, band, control, verdict):
    check(value=value, band=band, control=control)
    assert record(shown)["verdict"] == verdict


def test_a_record_has_the_documented_form(shown):
    check(value=Estimate(1.0, (0.5, 1.5)), band=(None, 2))
    assert record(shown) == {
        "id": "toy/a",
        "chapter": "toy",
        "statement": "A",
        **BASIS,
        "value": 1.0,
        "interval": [0.5, 1.5],
        "band": [None, 2.0],
        "control": {"description": "off", "value": 5.0},
        "verdict": "holds",
        "reason": None,
    }


@pytest.mark.parametrize(("statistical", "verdict"), [(True, "skipped"), (False, "fails")])
def test_smoke_skips_only_statistical_claims(shown, statistical, verdict):
    check("smoke", value=9, statistical=statistical)
    assert record(shown)["verdict"] == verdict


def test_a_trained_claim_gives_the_tests_its_verdict_alone(shown):
    check(value=1.234, trained=True)
    text, html, _ = shown[-1]
    assert text == "toy/a: holds"
    assert "1.23" in html


def test_statements_stay_text(shown):
    check(statement="<script>x</script> & y").table()
    for _, html, *_ in shown:
        assert "&lt;script&gt;x&lt;/script&gt; &amp; y" in html


def test_running_a_cell_again_replaces_its_claim(shown):
    claims = check()
    claims.check("a", "A", value=9, band=(0, 2), control=("off", 5), **BASIS)
    claims.table()
    assert shown[-1][0] == "toy/a: fails"


def test_only_findings_can_be_declared_and_they_need_a_reason(shown):
    claims = Claims("toy", profile="book")
    claims.declare("a", "A", verdict="not-shown", reason="too large", **BASIS)
    assert [record(shown)[key] for key in ("value", "band", "control")] == [None] * 3
    for verdict, reason, cause in [
        ("holds", "trust me", "verdict"),
        ("not-shown", " ", "reason"),
        ("not-reproduced", "unmeasured", "value"),
    ]:
        with pytest.raises(ValueError, match=cause):
            claims.declare("a", "A", verdict=verdict, reason=reason, **BASIS)


@pytest.mark.parametrize(
    "wrong",
    [
        {"band": (2, 1)},
        {"band": (None, None)},
        {"band": (math.nan, 1)},
        {"name": "A b"},
        {"profile": "x"},
    ],
)
def test_bad_arguments_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        check(**wrong)
