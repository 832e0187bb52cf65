"""Changing a fleet's models without losing an alert."""

import json
import random
from datetime import timedelta
from pathlib import Path
from unittest.mock import Mock

import pytest

from panthoot_edge import load_model
from panthoot_edge.protocol.commands import InstallModel, PromoteModel, RemoveModel, RollBack, SetThreshold
from panthoot_edge.protocol.messages import ModelInUse
from panthoot_edge.protocol.model_set import ModelSet, ids_of, labels_of
from panthoot_edge.station.active_models import ActiveModels, described
from panthoot_edge.station.health.effort import Tally
from panthoot_edge.station.remote.command_log import CommandLog
from panthoot_edge.station.remote.model_changes import TRIAL_S, Change, ModelChanges
from panthoot_edge.station.settings import StationSettings
from panthoot_hub.settings import HubSettings
from panthoot_hub.store import events
from tests.support import commanded
from tests.support.hub import Office, numbered, publish
from tests.support.messages import DAWN, effort, health
from tests.support.models import loudness_model
from tests.support.processes import until
from tests.support.stations import GIBBON

listen, new_model, fleet = commanded.listen, commanded.new_model, commanded.fleet


@pytest.fixture
def ridge(listen, inbox):
    daemon = listen()
    until(lambda: inbox.json("health"))
    return daemon


@pytest.fixture
def owls(tmp_path):
    (tmp_path / "owls.onnx").write_bytes(loudness_model(labels=("owl",), gains=(0,)).content)
    return load_model("owls.onnx")


def commands_in(inbox):
    sent = (own.payload for own in list(inbox.messages) if "/command/" in own.topic and own.payload)
    return [json.loads(payload.partition(b"\n")[2]) for payload in sent]


class Bench:
    """A station's models without its audio or its link."""

    def __init__(self, folder, *configured):
        self.folder, self.configured, self.number = folder, configured, 0
        self.start()

    def start(self):
        self.models, self.tally, self.answers = ActiveModels(self.configured, StationSettings(station="a")), Tally(), []
        self.log = CommandLog(self.folder)
        self.changes = ModelChanges(
            self.models, self.log, self.tally, Mock(), lambda *own: self.answers.append(own[1:])
        )

    def obey(self, kind, new=None, **fields):
        self.number += 1
        if new:
            self.log.models_folder.mkdir(exist_ok=True)
            self.log.model_path(new.id).write_bytes(new.content)
        command = kind(station="a", number=self.number, **fields, **{"pieces": ["0" * 64]} if new else {})
        self.changes.propose(Change(command, new))
        self.changes.tick(None)
        return command, self.answers[-1][0]

    def pass_trial(self):
        self.tally.analysed_s += TRIAL_S + 1
        self.changes.tick(None)

    @property
    def now(self):
        return ModelSet(self.models.in_use(), self.models.in_shadow() or [], self.models.previous or [])


def small(*labels, gain=1):
    return loudness_model(labels=labels, gains=(gain,) * len(labels))


@pytest.mark.parametrize("seed", range(6))
def test_any_series_of_commands_does_what_base_camp_expects_and_loses_no_label_unasked(tmp_path, seed):
    rng = random.Random(seed)
    pool = [small(*labels, gain=gain) for labels in ("a", "ab", "b", "c") for gain in (1, 2)]
    bench, obeyed = Bench(tmp_path, pool[2]), set()
    for _ in range(60):
        before, model, drop = bench.now, rng.choice(pool), rng.sample("abc", rng.choice([0, 0, 2]))
        running = rng.choice([*before.models, *before.shadows]).id
        kind, fields = rng.choice(
            [
                *((InstallModel, {"new": model, "role": role, "drop": drop}) for role in (None, "beside", "shadow")),
                (PromoteModel, {"drop": drop, "role": rng.choice([None, "beside"])}),
                (RemoveModel, {"model": running, "drop": drop}),
                (RollBack, {"drop": drop}),
                (SetThreshold, {"label": rng.choice("abc"), "threshold": rng.random(), "model": None}),
                (SetThreshold, {"label": rng.choice("abc"), "threshold": rng.random(), "model": running}),
            ]
        )
        command, done = bench.obey(kind, **fields)
        after = bench.now
        assert set(labels_of(before.models)) - set(labels_of(after.models)) <= set(drop)
        if not done:
            assert after == before
        elif kind is SetThreshold:
            for old, new in zip([*before.models, *before.shadows], [*after.models, *after.shadows], strict=True):
                is_meant = old.id == command.model if command.model else old in before.models
                is_meant &= command.label in old.thresholds
                assert new.thresholds == old.thresholds | ({command.label: command.threshold} if is_meant else {})
        else:
            expected = before.after(command, described(model))
            assert (after.models, after.shadows, after.previous) == tuple(map(list, vars(expected).values()))
            obeyed.add(kind)
        if rng.random() < 0.2:
            bench.pass_trial()
        if rng.random() < 0.2:
            bench.changes.stop()
            bench.start()
            assert bench.now == after
    assert len(obeyed) >= 3
    bench.pass_trial()
    bench.obey(RemoveModel, model="00000000")
    kept = {*ids_of([*bench.now.models, *bench.now.shadows, *bench.now.previous]), pool[2].id}
    assert {path.stem for path in bench.log.models_folder.iterdir()} <= kept


def test_a_roll_back_is_not_undone_by_a_second_one_or_by_a_power_cut(tmp_path):
    bench = Bench(tmp_path, old := small("a"))
    bench.obey(InstallModel, small("a", gain=2))
    bench.pass_trial()
    assert [bench.obey(RollBack)[1] for _ in range(2)] == [True, False]
    bench.start()
    assert ids_of(bench.now.models) == [old.id]


@pytest.mark.parametrize("fault", ["fails", "is slow", "is damaged"])
def test_a_shadow_that_goes_wrong_long_after_its_trial_costs_no_other_model(tmp_path, fault):
    bench = Bench(tmp_path, small("a"))
    bench.obey(InstallModel, wanted := small("a", gain=2))
    bench.obey(InstallModel, shadow := small("a", gain=3), role="shadow")
    bench.pass_trial()
    if fault == "fails":
        assert not bench.changes.recover("it failed", wanted.id)
        assert bench.changes.recover("it failed", shadow.id)
    elif fault == "is slow":
        bench.tally.dropped_s += 30
        bench.changes.tick(None)
    else:
        bench.log.model_path(shadow.id).write_bytes(b"junk")
        bench.start()
    assert (ids_of(bench.now.models), bench.now.shadows) == ([wanted.id], [])
    assert "has left the shadow" in bench.answers[-1][1]


def test_a_model_that_release_0_1_installed_can_be_rolled_back(tmp_path):
    configured, pushed = small("gibbon"), small("gibbon", gain=2)
    orders = json.loads((Path(__file__).parents[1] / "formats/orders-1.json").read_text())
    orders["configured"]["models"], orders["chosen"]["models"] = [configured.id], [pushed.id]
    (tmp_path / "orders.json").write_text(json.dumps(orders))
    (tmp_path / "models").mkdir()
    (tmp_path / f"models/{pushed.id}.onnx").write_bytes(pushed.content)
    bench = Bench(tmp_path, configured)
    assert bench.now.models == [described(pushed, {"gibbon": 0.6})]
    assert bench.obey(RollBack)[1]
    assert bench.now.models == [described(configured)]


def test_a_label_is_lost_only_by_an_explicit_word(fleet, ridge, inbox, owls, apes):
    refusal = fleet("model", "ridge", "owls.onnx", "--drop", "gibbon", status=1)
    assert "end the station's alerts for chainsaw, chimpanzee" in refusal
    assert commands_in(inbox) == []
    fleet("threshold", "ridge", "gibbon", 0.61)
    assert f"model {owls.id} is in use" in fleet("add", "ridge", "owls.onnx")
    assert "--drop owl" in fleet("remove", "ridge", "owls.onnx", status=1)
    assert "no more alerts for chainsaw, chimpanzee, gibbon" in fleet("remove", "ridge", apes.id, "--drop", "all")
    assert "the only one" in fleet("remove", "ridge", "owls.onnx", "--drop", "owl", status=1)
    assert f"  alerts     {owls.id} (owls.onnx): owl 0.5\n  roll-back  {apes.id}" in fleet("status")
    fleet("rollback", "ridge")
    (status,) = map(json.loads, fleet("status", "ridge", "--json").splitlines())
    assert [(own["id"], own["thresholds"].get("gibbon")) for own in status["models"]] == [
        (apes.id, 0.61),
        (owls.id, None),
    ]


def test_a_station_that_base_camp_could_not_check_refuses_the_loss_itself(fleet, listen, inbox, owls, apes):
    assert "will check this itself" in fleet("model", "ridge", "owls.onnx", "--unseen", "--wait", 0)
    assert commands_in(inbox)[0]["drop"] == []  # which release 0.1 does not obey
    assert f"waiting    change to model {owls.id} (owls.onnx)" in fleet("status")
    assert "has yet to answer" in fleet("rollback", "ridge", status=1)
    daemon = listen()
    (reply,) = until(lambda: inbox.json("reply"))
    assert (reply["done"], "chainsaw" in reply["text"], ids_of(daemon.models.in_use())) == (False, True, [apes.id])


def test_a_shadow_is_stored_beside_the_old_model_and_rings_only_once_promoted(
    fleet, ridge, inbox, new_model, apes, start, broker
):
    watch = start("watch", "--broker", broker.url)
    assert f"model {new_model.id} runs in shadow" in fleet("shadow", "ridge", new_model.name)
    fleet("threshold", "ridge", "gibbon", 0.45, "--model", new_model.name)
    until(lambda: "ridge is online" in watch.out)
    ridge.source.next.append(GIBBON)
    until(lambda: len(inbox.json("detection")) == 4 and "ended" in watch.out)
    phases = {(own["model"], own["phase"]) for own in inbox.json("detection")}
    assert phases == {
        (apes.id, "start"),
        (apes.id, "end"),
        (new_model.id, "shadow-start"),
        (new_model.id, "shadow-end"),
    }
    assert watch.out.count("ALERT") == 1
    assert [own["id"] for own in inbox.json("health")[-1]["models"]] == [apes.id]

    assert f"model {apes.id} is out of use" in fleet("promote", "ridge")
    assert [(own.id, own.thresholds["gibbon"]) for own in ridge.models.in_use()] == [(new_model.id, 0.45)]
    ridge.source.next.append(GIBBON)
    assert until(lambda: inbox.json("detection")[4:])[0]["phase"] == "start"


def test_a_station_of_release_0_1_gets_only_what_is_safe_and_what_it_understands(fleet, inbox, owls, new_model, apes):
    publish(inbox, health(models=[described(apes)]))
    until(lambda: inbox.json("health"))
    for command in (("add", "owls.onnx"), ("shadow", "owls.onnx"), ("promote",), ("rollback",), ("remove", apes.id)):
        assert "runs release 0.1" in fleet(command[0], "ridge", *command[1:], status=1)
    assert "--drop chainsaw" in fleet("model", "ridge", "owls.onnx", status=1)
    assert commands_in(inbox) == []
    fleet("model", "ridge", "owls.onnx", "--drop", "chainsaw,chimpanzee", "--drop", "gibbon", "--wait", 0)
    assert "takes the place of" in fleet("model", "ridge", new_model.name, "--wait", 0)
    fleet("threshold", "ridge", "gibbon", 0.5, "--wait", 0)
    *models, threshold = until(lambda: commands_in(inbox)[2:] and commands_in(inbox))
    assert [(set(own), own["replaces"]) for own in models] == [
        ({"station", "number", "action", "pieces", "replaces"}, apes.id)
    ] * 2
    assert set(threshold) == {"station", "number", "action", "label", "threshold"}


def test_a_misspelt_station_is_an_error_and_nothing_is_sent_to_the_others(fleet, inbox, tmp_path):
    publish(inbox, health(station="ridge-3", obeys=2))
    until(lambda: inbox.json("health"))
    for command in (("threshold", "ridge-3,Rigde-3", "gibbon", 0.5), ("clip", "Rigde-3", "e"), ("status", "Rigde-3")):
        assert "no station is named 'Rigde-3'; did you mean 'ridge-3'?" in fleet(*command, status=1)
    assert "did you mean 'gibbon'" in fleet("threshold", "ridge-3", "gibon", 0.5, status=1)
    assert commands_in(inbox) == []
    inbox.publish("panthoot/ridge-3/status", "offline", retain=True)
    until(lambda: inbox.payloads("status"))
    assert fleet("status").splitlines()[0].endswith("ago; it is offline now")
    (tmp_path / "places.csv").write_text("name\nriver\n")
    (tmp_path / "hub.yaml").write_text("places: places.csv\n")
    assert "waits at the broker" in fleet("threshold", "river", "gibbon", 0.5, "--wait", 0, "--config", "hub.yaml")


def test_status_weighs_a_shadow_against_the_old_model_even_without_a_broker(cli, stopped_broker, cleanup):
    cleanup((office := Office(HubSettings().state_dir)).close)
    shadows = [ModelInUse(id="new", calibrated=False, thresholds={"gibbon": 0.7})]
    office.take(health(shadows=shadows, obeys=2), effort(1, DAWN, shadows=shadows))
    office.take(effort(9, DAWN - timedelta(days=1)), numbered(2, start=DAWN - timedelta(days=1)))
    for seq, (model, verdict) in enumerate([("new", "gibbon"), ("new", "?"), ("m", "gibbon"), ("m", "background")], 3):
        office.take(numbered(seq, start=DAWN + timedelta(minutes=seq), model=model, shadow=model == "new" or None))
        with office.store.writing() as database:
            events.set_verdict(database, database.execute("SELECT * FROM events ORDER BY n DESC").fetchone(), verdict)
    result = cli("fleet", "status", "--broker", stopped_broker.url)
    assert "what the hub last heard" in result.err
    assert "gibbon: 2 events (1 right of 1 judged), against 2 events (1 right of 2 judged)" in result.out
