"""A reason, a fix and a language each have one home, and nothing of them is left out."""

import dataclasses
import pickle
from collections import Counter

import pytest
from support import SAMPLES, listing, sample

import diagnose
from diagnose.fixes import catalogue
from diagnose.model import keys, reasons
from diagnose.model.reasons.record import Remedy
from diagnose.model.report import Function
from diagnose.source import languages


def test_every_remedy_has_a_fix_and_a_reason():
    assert {fix.remedy for fix in catalogue.every_fix()} == set(Remedy)
    assert {remedy for reason in reasons.BY_NAME.values() for remedy in reason.remedies} == set(Remedy)


def test_fixes_and_languages_have_names_of_their_own():
    for named in (catalogue.every_fix(), languages.ALL):
        assert [name for name, times in Counter(one.name for one in named).items() if times > 1] == []


@pytest.mark.parametrize("reason", reasons.BY_NAME.values(), ids=reasons.BY_NAME)
def test_no_part_of_a_reason_is_empty(reason):
    assert reason.headline and reason.remedies and reason.lesson.title
    assert all(text for _, text in reason.lesson.paragraphs)
    assert (SAMPLES / reason.lesson.sample.file).is_file()


def test_a_report_is_frozen():
    report = diagnose.diagnose(sample("three_causes"))
    finding = report.findings[0]
    for value in (report, report.modules[0], report.functions[0], finding, finding.evidence, finding.accesses[0]):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(value, dataclasses.fields(value)[0].name, None)


@pytest.mark.parametrize("kind", ["source", "cubin", "listing"])
def test_a_report_pickles_with_its_code(kind):
    given = {
        "source": lambda: SAMPLES / "three_causes.cu",
        "cubin": lambda: sample("three_causes"),
        "listing": lambda: listing(sample("three_causes"), "nvdisasm", "-c").encode(),
    }[kind]()
    report = diagnose.diagnose(given, jobs=2)
    copy = pickle.loads(pickle.dumps(report))
    assert (copy, str(copy), copy.to_json()) == (report, str(report), report.to_json())
    graphs = [one.functions[0].live_register_graph() for one in (report, copy)]
    assert graphs[0].edges and list(graphs[0].edges) == list(graphs[1].edges)


def test_a_key_tells_overloads_apart_and_ignores_file_hashes():
    def key(name):
        return keys.of_function(Function("", name))

    assert key("k(float*)") != key("k(int*)")
    assert key("void _INTERNAL_0123abcd_4_a_cu_k::k<1>(float*)") == key(
        "void _INTERNAL_89abcdef_4_a_cu_k::k<1>(float*)"
    )
