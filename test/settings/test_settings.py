import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.settings import InputError, load_config
from ocp_ros.settings.catalog import SETTINGS
from ocp_ros.settings.files import MAX_YAML_BYTES

CLEAN = "base: cf21\nnominal:\n  mass: 0.035\n  delay: 0.03\ngains:\n  position_xy: 5.0\n"


def load(tmp_path, text):
    (path := tmp_path / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(path)


def test_every_default_passes_its_own_check_also_as_text():
    assert len({setting.name for setting in SETTINGS}) == len(SETTINGS)
    for setting in SETTINGS:
        text = (
            ",".join(map(str, setting.default))
            if isinstance(setting.default, tuple)
            else str(setting.default)
        )
        assert setting.check(setting.default) == setting.check(text) == setting.default


@given(
    st.sampled_from(SETTINGS),
    st.none() | st.floats() | st.integers() | st.text() | st.lists(st.floats() | st.text()),
)
def test_any_value_is_taken_in_the_settings_type_or_refused_by_name(setting, value):
    try:
        checked = setting.check(value)
    except InputError as error:
        assert setting.name in str(error)
    else:
        assert type(checked) is type(setting.default)
        assert setting.check(checked) == checked


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# Mine\n\n---\nversion: 1.0\n" + CLEAN.upper().replace("\n", "  \n\n"),
        "```yaml\ndescription: From a web page\n" + CLEAN.replace(" ", "\u00a0") + "```\n",
        "base: cf21\nnominal.mass: 35e-3\nnominal.delay: '0,03'\ngains: {position_xy: 5}\ntuner:\n",
    ],
)
def test_a_profile_as_people_type_it_equals_the_clean_one(tmp_path, text):
    assert load(tmp_path, text) == load(tmp_path, CLEAN)
    assert load(tmp_path, CLEAN)["nominal.max_thrust"] == load_config("cf21")["nominal.max_thrust"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("nominal: {mas: 0.03}", "did you mean 'nominal.mass'"),
        ("mass: 0.03", "did you mean 'nominal.mass'"),
        ("nominal: {mass: .nan}", "finite"),
        ("nominal: {mass: -1}", "outside its range, 0.005 to 50 kg"),
        ("gains:\n  attitude_xy: 1,660", "ambiguous"),
        ("nominal:\n  mass: 1\n  mass: 2", "line 3.*given twice"),
        ("nominal: {mass: 1}\nNominal.Mass: 2", "given twice"),
        ("nominal: [", "line 1: not valid YAML"),
        ("nominal:\n\tmass: 1", "line 2.*use spaces, not tabs"),
        ("gains: 3", "gains is a section"),
        ("- 1", "name: value"),
        ("version: 2", "format version 2"),
        ("base: cf22", "base must be one of"),
        ("a: &a [*a]", "expands"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("#" * (MAX_YAML_BYTES + 1), "the limit is"),
    ],
    ids=lambda text: repr(text)[:30],
)
def test_a_bad_profile_gets_one_line_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        load(tmp_path, text)
    assert "\n" not in str(refusal.value)
    assert "mine.yaml" in str(refusal.value)


def test_the_controller_cannot_see_the_plant():
    assert not load_config("cf21").section("plant")
    with pytest.raises(InputError, match="did you mean 'cf21'"):
        load_config("cf12")
    with pytest.raises(InputError, match="finite"):
        load_config("cf21", {"controller": {"gain_scale": math.inf}})
