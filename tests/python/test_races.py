"""Each verb races with compact and expire: one runs to its end between two steps of the other."""

import pytest

from stepped_table import local, original, remote, writers
from steps import KILL, first_of_each_kind, reaching
from verbs import EACH_VERB, VERBS

__all__ = ["local", "original", "remote", "writers"]

# An expiry spares the newest snapshot, so it bites only after another commit.
MAINTENANCE = [["compact"], ["purge", "expire"], ["append more", "expire"]]
RIVAL_WRITERS = [
    ("upsert", "upsert again"),
    ("upsert", "update by key"),
    ("upsert", "delete"),
    ("upsert", "restore tag"),
    ("update by key", "upsert"),
    ("update by key", "update where"),
    ("update where", "widen_column"),
    ("update where", "refresh_indexes"),
    ("delete", "restore snapshot"),
    ("refresh_indexes", "update by key"),
    ("restore snapshot", "rename_column"),
    ("rename_column", "add_column"),
]
NEED_AN_OLD_SNAPSHOT = ("restore snapshot", "create_tag")


def after(state, names):
    for name in names:
        state = VERBS[name].effect(state)
    return state


def race(copies, writers, name, rivals, is_due):
    """Runs the rivals before the first step that is due. The end must be that of a serial order."""
    path, errors = copies.new(), []

    def before_step(steps):
        if not errors and is_due(steps):
            errors.append((steps[-1], writers[1].run(rivals, path, copies.storage)))

    error = writers[0].step(name, path, before_step, copies.proxy).error
    ((step, rival_error),) = errors
    context = f"{rivals} before {step} of {name}: {error}, {rival_error}"
    has_expiry = "expire" in [name, *rivals]
    orders = [[name, *rivals], [*rivals, name]]
    for loser, failure in ((name, error), (rivals[0], rival_error)):
        if failure is not None:
            assert has_expiry and loser in NEED_AN_OLD_SNAPSHOT, context
            assert failure.startswith("NotFound"), context
            orders = [[verb for verb in order if verb != loser] for order in orders]
    assert copies.read_state(path) in [after(copies.state, order) for order in orders], context
    states = [after(copies.state, order[:n]) for order in orders for n in range(len(order) + 1)]
    copies.check_snapshots(path, states, has_expiry)


def is_worth_a_race(step):
    """The others concern files that no snapshot names yet, so a later step has the same race."""
    if step.name.startswith(("manifest", "index", "part=")):
        return step.call in ("read", "remove")
    return step.call not in ("write", "sync") and not step.is_temporary


def race_at_each_step(copies, writers, name, rivals):
    steps, error = writers[0].step(name, copies.new())
    assert error is None
    for number in first_of_each_kind(steps):
        if is_worth_a_race(steps[number]):
            race(copies, writers, name, rivals, reaching(steps, number))


@pytest.mark.parametrize("rivals", MAINTENANCE, ids=" and ".join)
@pytest.mark.parametrize("name", ["search", *EACH_VERB])
def test_maintenance_at_each_step_of_a_verb(name, rivals, local, writers):
    race_at_each_step(local, writers, name, rivals)


@pytest.mark.parametrize("name", ["compact", "purge", "expire"])
@pytest.mark.parametrize("rival", EACH_VERB)
def test_a_verb_at_each_step_of_maintenance(name, rival, local, writers):
    race_at_each_step(local, writers, name, [rival])


@pytest.mark.parametrize(("name", "rival"), RIVAL_WRITERS)
def test_a_write_at_each_step_of_another(name, rival, local, writers):
    race_at_each_step(local, writers, name, [rival])


STALLED = ["append", "upsert", "update by key", "delete", "restore tag", "purge"]
PASSING = ["append more", "update where", "expire"]


def is_about_to_commit(steps):
    return steps[-1].is_commit


@pytest.mark.parametrize("name", STALLED)
def test_a_stalled_writer_whose_snapshot_id_has_expired(name, local, writers):
    race(local, writers, name, PASSING, is_about_to_commit)


@pytest.mark.parametrize("name", ["append", "upsert"])
def test_two_commits_and_an_expiry_at_each_step(name, local, writers):
    """Also just after the commit, when the writer's own snapshot expires before it looks again."""
    race_at_each_step(local, writers, name, PASSING)


@pytest.mark.parametrize(
    "following", [["upsert"], ["purge", "expire"], ["expire", "delete"]], ids=" and ".join
)
def test_a_stalled_writer_that_is_killed_does_not_fork_the_table(following, local, writers):
    path = local.new()

    def before_step(steps):
        if steps[-1].is_commit:
            assert writers[1].run(PASSING, path) is None
            assert not (path / steps[-1].name).exists()
        elif any(step.is_commit for step in steps):
            assert (path / steps[-2].name).exists()
            return KILL
        return None

    assert writers[0].step("append", path, before_step).error == KILL
    assert local.read_state(path) == after(local.state, PASSING)
    assert writers[1].run(following, path) is None
    assert local.read_state(path) == after(local.state, PASSING + following)
    assert writers[1].run(["expire"], path) is None
    local.check_snapshots(path, [after(local.state, PASSING + following)], has_expiry=True)


@pytest.mark.parametrize("name", ["append", "upsert"])
def test_a_stalled_writer_on_s3(name, remote, writers):
    race(remote, writers, name, PASSING, is_about_to_commit)


@pytest.mark.parametrize("name", [name for name in EACH_VERB if name != "expire"])
def test_a_purge_just_before_a_verb_takes_effect_on_s3(name, remote, writers):
    race(remote, writers, name, ["purge"], lambda steps: steps[-1].takes_effect)


@pytest.mark.parametrize("name", ["update by key", "compact", "restore snapshot", "create_tag"])
def test_an_expiry_just_before_a_verb_takes_effect_on_s3(name, remote, writers):
    race(remote, writers, name, ["purge", "expire"], lambda steps: steps[-1].takes_effect)


@pytest.mark.parametrize("rival", ["upsert", *NEED_AN_OLD_SNAPSHOT])
def test_a_verb_just_before_an_expiry_removes_a_file_on_s3(rival, remote, writers):
    race(remote, writers, "expire", [rival], lambda steps: steps[-1].takes_effect)
