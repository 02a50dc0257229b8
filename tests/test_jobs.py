"""The parts of `prompt-atelier run` that need no server. The rest is in host/test_run.py."""

from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prompt_atelier.cli.run.columns import Job, read_jobs
from prompt_atelier.cli.run.waiting import Waiting
from testbed.graphs import node

WORKFLOW = {"6": node("Words", text="usual", seed=0)}


@pytest.mark.parametrize(
    "above", ["", "# jobs for poet.json\n", "Table 1\n", "Spring book v1.2,\n", "jobs.csv\n\n"]
)
@pytest.mark.parametrize("separator", ",;\t")
def test_no_title_or_comment_is_taken_for_the_header(tmp_path, above, separator):
    table = "# note,6.text\ncover,a heron\nback,a boat\n".replace(",", separator)
    (tmp_path / "a.csv").write_text(above + table)
    jobs = read_jobs(tmp_path / "a.csv", WORKFLOW, lambda kind: {"text": ["STRING"]})
    assert [job.workflow["6"]["inputs"]["text"] for job in jobs] == ["a heron", "a boat"]


@given(st.lists(st.sets(st.sampled_from("abc")), max_size=8), st.booleans())
def test_a_row_runs_once_unless_every_server_that_is_left_refuses_it(refusers, is_c_lost):
    waiting, servers, outcomes = Waiting("abc"), "abc", []
    for row in range(len(refusers)):
        waiting.add(Job(row, {}, WORKFLOW, key=str(row)))
    if is_c_lost:
        waiting.note_loss("c", deque(filter(None, [waiting.take("c")])))
        servers = "ab"
    for server in servers * 3 * len(refusers):
        if (job := waiting.take(server)) and server in refusers[job.row]:
            waiting.note_refusal(job, server, "No such model.")
        elif job:
            outcomes.append((job.row, "ran"))
        outcomes += [(each.row, "failed") for each, _ in waiting.take_refused_by_all()]
    expected = ["failed" if own >= set(servers) else "ran" for own in refusers]
    assert sorted(outcomes) == list(enumerate(expected))
