import json
import re

import pytest

from copark_ros.cli.main import main
from copark_ros.sim.scene import load_scenes


def test_eval_writes_results_and_links_only_failures(tmp_path, open_lot, capsys):
    scenes, out = tmp_path / "scenes", tmp_path / "out"
    scenes.mkdir()
    (scenes / "good.json").write_text(open_lot().model_dump_json())
    (scenes / "<b>far #1.json").write_text(open_lot(goal=(50, 0, 0), name="</script><b>").model_dump_json())
    assert main(["eval", str(scenes), "--out", str(out), "--policy", "copark", "--sensors", "camera"]) == 0
    assert "50.0%" in capsys.readouterr().out
    good, far = (json.loads((out / name).read_text()) for name in ("good.json", "<b>far #1.json"))
    assert (good["outcome"], far["outcome"], len(good["t_s"])) == ("parked", "stopped", len(good["poses"]))
    summary = (out / "report.html").read_text()
    assert re.findall('<a href="(.*?)"', summary) == ["replays/%3Cb%3Efar%20%231.html"]
    assert "<b>" not in summary + (out / "replays" / "<b>far #1.html").read_text()


def test_scenes_are_written_and_never_overwritten(tmp_path, capsys):
    assert main(["scenes", "--out", str(tmp_path), "--count", "4"]) == 0
    before = load_scenes(tmp_path)
    assert sorted(before) == ["angled-002", "bay-000", "bay-003", "parallel-001"]
    for command in (
        ["scenes", "--seed", "1"],
        ["eval", str(tmp_path)],
        ["demo", "--scene", str(tmp_path / "bay-000.json")],
    ):
        assert main([*command, "--out", str(tmp_path)]) == 2
        assert "would overwrite" in capsys.readouterr().err
    assert load_scenes(tmp_path) == before


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["eval", "nowhere"], "nowhere: No such file"),
        (["eval", "."], "holds no .json scenes"),
        (["demo", "--disturb", "camera_black=top"], "camera_black: should be 'front'"),
        (["demo", "--disturb", "frction=0.3"], "did you mean friction?"),
        (["demo", "--disturb", "gamma"], "write NAME=VALUE"),
        (["demo", "--model", "gone.onnx"], "gone.onnx: not a readable ONNX model"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, monkeypatch, capsys, arguments, said):
    monkeypatch.chdir(tmp_path)
    assert main([*arguments, "--out", "out"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert said in line


@pytest.mark.slow
def test_policies_are_compared_side_by_side(tmp_path, open_lot, capsys):
    (scene := tmp_path / "lot.json").write_text(open_lot(goal=(3, 0, 0)).model_dump_json())
    command = ["compare", str(scene), "--out", str(tmp_path), "--policies", "copark", "parking_e2e"]
    assert main([*command, "--e2e-model", "gone.onnx"]) == 2
    assert not (tmp_path / "copark").exists()
    assert main(command) == 0
    said = capsys.readouterr().out
    assert re.search(r"PSR, parked( +100.0% \(20.7% to 100.0%\) of 1){2}\n", said)
    assert float(re.search(r"open-loop L2, metres +- +([\d.]+)", said)[1]) < 0.3
    assert all(
        (tmp_path / link).exists() for link in re.findall('<a href="(.*?)"', (tmp_path / "report.html").read_text())
    )
