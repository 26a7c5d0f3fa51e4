"""Each verb is killed, or has a call fail, at one step after another."""

import itertools

import pytest

from stepped_table import local, original, remote, writers
from steps import FAIL, KILL, first_of_each_kind, reaching
from verbs import EACH_VERB, VERBS

__all__ = ["local", "original", "remote", "writers"]

# These drop the column's index, add the schema and build the index, so can fail after their effect.
OF_SEVERAL_COMMITS = ["drop_column", "rename_column", "widen_column"]


class Interruptions:
    def __init__(self, copies, writer, name):
        self.copies, self.writer, self.name, self.verb = copies, writer, name, VERBS[name]
        self.before, self.after = copies.state, self.verb.effect(copies.state)
        path = copies.new()
        self.steps, error = writer.step(name, path, proxy=copies.proxy)
        assert (error, copies.read_state(path)) == (None, self.after)
        self.files_after = copies.files(path)
        assert any(step.is_change for step in self.steps)

    def interrupt(self, number, action, path):
        """Returns the table's state after that."""
        is_due, reached = reaching(self.steps, number), []

        def before_step(steps):
            if not is_due(steps):
                return None
            reached.append(steps[-1])
            return action

        error = self.writer.step(self.name, path, before_step, self.copies.proxy).error
        print(action, "at", self.steps[number], "gives", error)  # Shown if the test fails.
        assert reached
        allowed = [self.before, self.verb.halfway(self.before), self.after]
        if error is None:
            allowed = [self.after]
        elif error != KILL:
            assert error.startswith("IoError")
            if self.name not in OF_SEVERAL_COMMITS and "unknown whether" not in error:
                allowed.pop()
        found = self.copies.read_state(path)
        assert found in allowed
        self.copies.check_snapshots(path, [self.before, self.after], self.name == "expire")
        return found

    def interrupt_and_finish(self, number, action, path=None):
        path = path or self.copies.new()
        self.finish(path, self.interrupt(number, action, path))

    def finish(self, path, found):
        copies, table = self.copies, self.copies.open(path)
        indexed = {index["column"] for index in table.info().to_dict()["indexes"]}
        is_done = "v" not in indexed if self.name == "drop_index" else found == self.after
        if self.verb.repeatable or not is_done:
            assert self.writer.run([self.name], path, copies.storage) is None
            assert copies.read_state(path) == self.after
        if self.name == "expire":
            assert copies.files(path) == self.files_after
        if self.name in ("compact", "purge", "refresh_indexes"):
            coverage = {i["column"]: i["coverage"] for i in table.info().to_dict()["indexes"]}
            assert coverage == {"size": 1, "v": 1}
            assert table.snapshot_id == self.verb.call(table)


@pytest.mark.parametrize("name", EACH_VERB)
def test_a_kill_before_each_change_of_a_file(name, local, writers):
    run = Interruptions(local, writers[0], name)
    changes = [n for n, step in enumerate(run.steps) if step.is_change]
    for number in [*changes, len(run.steps) - 1]:
        run.interrupt_and_finish(number, KILL)


@pytest.mark.parametrize("name", EACH_VERB)
def test_a_failure_of_each_kind_of_call(name, local, writers):
    run = Interruptions(local, writers[0], name)
    for number in first_of_each_kind(run.steps):
        run.interrupt_and_finish(number, FAIL)


@pytest.mark.parametrize("name", [name for name in EACH_VERB if name != "expire"])
def test_kills_and_refusals_on_s3(name, remote, writers):
    """Until a step takes effect, the next try runs on what the last one left."""
    run, path = Interruptions(remote, writers[0], name), remote.new()
    effect = next(n for n, step in enumerate(run.steps) if step.takes_effect)
    numbers = [n for n in first_of_each_kind(run.steps) if not run.steps[n].is_temporary]
    uploads = [n for n in numbers if n < effect and run.steps[n].call == "publish"]
    for number, action in [*zip(uploads, itertools.cycle([KILL, FAIL])), (effect, FAIL)]:
        assert run.interrupt(number, action, path) == run.before
    later = [n for n in numbers if n > effect and run.steps[n].call == "publish"]
    run.interrupt_and_finish([*later, effect][0], KILL, path)


def test_an_interrupted_expiry_on_s3(remote, writers):
    run = Interruptions(remote, writers[0], "expire")
    removals = [n for n, step in enumerate(run.steps) if step.call == "remove"]
    run.interrupt_and_finish(removals[2], KILL)
    run.interrupt_and_finish(removals[len(removals) // 2], FAIL)
    run.interrupt_and_finish(removals[-3], KILL)
