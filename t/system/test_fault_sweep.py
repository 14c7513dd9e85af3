"""A sample of the sweep that t/soak/faults does in full."""

import pytest

from harness.sweep import by_shard, in_live_druid, in_sandbox, on_druid_runner, spilling, sweep, undoing


def test_faults_in_a_sandbox_task(postgres):
    assert sweep(in_sandbox(postgres), ["sql"], stride=13).total() >= 10
    assert sweep(in_sandbox(postgres), ["file"], stride=7).total() >= 4


@pytest.mark.parametrize("early", [False, True])
def test_faults_while_spilling(postgres, early):
    assert sweep(spilling(postgres, early), ["file"], stride=53).total() >= 2


def test_faults_while_merging_by_shard(postgres):
    assert sweep(by_shard(postgres), ["file"], stride=53).total() >= 2


def test_faults_in_a_druid_task(postgres):
    assert sweep(on_druid_runner(postgres), ["sql"], stride=13).total() >= 10
    assert sweep(on_druid_runner(postgres), ["http"], stride=3).total() >= 6


def test_faults_in_an_undo(postgres):
    assert sweep(undoing(in_sandbox(postgres)), ["sql"], stride=19).total() >= 6


@pytest.mark.druid37
def test_faults_while_publishing_through_the_overlord(lab):
    assert sweep(in_live_druid(lab), ["http"], stride=7).total() >= 6


@pytest.mark.druid37
def test_faults_on_the_worker_runner(lab):
    assert sweep(in_live_druid(lab, "worker"), ["http"], stride=7).total() >= 6
