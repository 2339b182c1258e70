import re
import sys

from diabgpu.progress import Progress


def report(progress):
    for _ in range(2):
        with progress.stage("fit"), progress.bar("HbA1c [/%]", 1000) as advance:
            progress.say("two\nlines [bold]")
            for _ in range(1000):
                advance()


def test_a_log_gets_a_few_plain_timestamped_lines(capsys):
    report(Progress(quiet=False))
    out, err = capsys.readouterr()
    assert not out
    assert len(err.splitlines()) == 10
    assert all(re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d ", line) for line in err.splitlines())
    assert "HbA1c [/%]: 1,000 of 1,000" in err
    assert re.search(r"fit: took \d+\.\d\d s", err)


def test_a_count_with_no_total_does_not_log_a_lone_zero(capsys):
    with Progress(quiet=False).bar("Rows scored", None) as advance:
        advance(2000)
    assert not capsys.readouterr().err


def test_a_library_call_is_silent_but_timed(capsys):
    progress = Progress()
    report(progress)
    assert capsys.readouterr() == ("", "")
    assert progress.seconds["fit"] > 0


def test_a_terminal_gets_a_bar_and_text_is_not_markup(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    report(Progress())
    err = capsys.readouterr().err
    assert "0 of 1,000" in err
    assert "fit" in err
    assert "HbA1c [/%]" in err
    assert "lines [bold]" in err
