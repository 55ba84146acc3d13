import casadi as ca
import numpy as np
import pytest

from ocp_ros.kernels.kernel import Kernel, compiling_in_parallel


def shuffle():
    x, m = ca.SX.sym("x", 3), ca.SX.sym("m", 2, 2)
    kernel = Kernel("shuffle", {"x": x, "m": m}, {"x": x[[1, 2, 0]], "m": m.T, "first": x[0]})
    kernel["x"][:], kernel["m"][:] = (1, 2, 3), [[1, 2], [3, 4]]
    return kernel


@pytest.mark.parametrize("compiler", ["cc", "no-such-compiler", "false"])
def test_state_is_read_whole_before_it_is_written(compiler, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setenv("OCP_ROS_CACHE", str(tmp_path))
    kernel = shuffle()
    kernel.run()
    assert kernel.compiled == any(tmp_path.glob("*.so"))
    assert compiler == "cc" or not kernel.compiled
    assert kernel["x"].tolist() == [2, 3, 1]
    assert kernel["m"].tolist() == [[1, 3], [2, 4]]
    assert kernel["first"].tolist() == [1]


def flip_a_byte(content):
    return content[:5000] + bytes([content[5000] ^ 1]) + content[5001:]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:4200], flip_a_byte])
def test_a_kernel_is_compiled_once_and_a_damaged_one_again(damage, monkeypatch, tmp_path):
    monkeypatch.setenv("OCP_ROS_CACHE", str(tmp_path / "first"))
    if not shuffle().compiled:
        pytest.skip("needs a C compiler")
    (library,) = (tmp_path / "first").iterdir()
    built = library.stat().st_mtime_ns
    assert shuffle().compiled
    assert library.stat().st_mtime_ns == built

    monkeypatch.setenv("OCP_ROS_CACHE", str(tmp_path))
    damaged = damage(library.read_bytes())
    (tmp_path / library.name).write_bytes(damaged)
    rebuilt = shuffle()
    rebuilt.run()
    assert rebuilt.compiled
    assert rebuilt["x"].tolist() == [2, 3, 1]
    assert (tmp_path / library.name).read_bytes() != damaged


def test_a_kernel_that_seldom_runs_is_not_compiled(monkeypatch, tmp_path):
    monkeypatch.setenv("OCP_ROS_CACHE", str(tmp_path))
    x = ca.SX.sym("x")
    kernel = Kernel("count", {"x": x}, {"x": x + 1}, compile=False)
    kernel.run()
    assert kernel["x"].tolist() == [1]
    assert not any(tmp_path.iterdir())


def test_copies_are_independent_and_shared_buffers_are_not():
    first = shuffle()
    second, mine = first.copy(), np.array([7.0, 8.0, 9.0])
    second.share(x=mine)
    second.run()
    assert mine.tolist() == [8, 9, 7]
    assert first["x"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="3 numbers"):
        second.share(x=np.zeros(2))


def test_kernels_compile_side_by_side_and_are_ready_when_the_block_ends(monkeypatch, tmp_path):
    gate = tmp_path / "gate"
    compiler = tmp_path / "waiting-cc"
    compiler.write_text(f'#!/bin/sh\nwhile [ ! -e "{gate}" ]; do sleep 0.01; done\nexec cc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    monkeypatch.setenv("OCP_ROS_CACHE", str(tmp_path / "cache"))
    with compiling_in_parallel():
        early = shuffle()
        late = shuffle()
        twin = late.copy()
        run_late = late.run
        mine = np.array([7.0, 8.0, 9.0])
        late.share(x=mine)
        gate.touch()  # The compiler has been held up until here, and this block has not.
        early.run()
    assert early["x"].tolist() == [2, 3, 1]
    assert run_late.func is early.run.func  # No Python is left between the caller and the machine code.
    run_late()
    twin.run()
    assert mine.tolist() == [8, 9, 7]
    assert twin["x"].tolist() == [2, 3, 1]
    assert len(list((tmp_path / "cache").iterdir())) == late.compiled


def test_many_conditions_give_the_interpreters_numbers_and_let_no_nan_through():
    x = ca.SX.sym("x", 400)
    kernel = Kernel("select", {"x": x}, {"y": ca.if_else(x > 0, ca.sqrt(x), -x)})
    kernel["x"][:] = np.random.default_rng(0).normal(size=400)
    kernel.run()
    assert kernel["y"].tolist() == kernel.graph(kernel["x"]).full().ravel().tolist()
    assert (kernel["y"] > 0).all()
