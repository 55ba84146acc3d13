import pytest
from robot_zoo import servo

from ocp_ros import InputError, make_tuner


@pytest.mark.parametrize("options", [{}, {"method": "mgaps", "rate": 10}])
def test_a_pin_holds_one_parameter_and_survives_the_file(options, tmp_path):
    robot = servo(seconds=10)
    policy = robot.policy(**options)
    policy.tuner.pin("k_1", 3.0)
    position, velocity = robot.run(policy).parameters.T
    assert set(velocity) == {3.0}
    assert position[-1] != position[0]

    policy.tuner.save(tmp_path / "mine.yaml")
    other = robot.policy(**options)
    other.tuner.load(tmp_path / "mine.yaml")
    assert other.parameters.tolist() == policy.parameters.tolist()
    assert other.tuner.pinned == {"k_1"}
    other.tuner.unpin("k_1")
    assert robot.run(other).parameters[-1, 1] != 3.0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("version: 1", "must have `parameters:`"),
        ("parameters: {k_0: 5, k_2: 1}", "no parameter 'k_2'"),
        ("parameters: {k_0: -1}", "outside 0 to inf"),
        ("parameters: {k_0: .nan}", "k_0"),
        ("parameters: {k_0: fast}", "k_0"),
        ("parameters: {k_0: 5}\npinned: [k_3]", "no parameter 'k_3'"),
        ("version: 2\nparameters: {k_0: 5}", "version"),
    ],
)
def test_a_bad_file_is_named_and_changes_nothing(text, complaint, tmp_path):
    tuner = make_tuner(servo().problem, "fixed")
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=f"bad.yaml.*{complaint}"):
        tuner.load(tmp_path / "bad.yaml")
    assert (tuner.parameters.tolist(), tuner.pinned) == ([4, 2], set())
