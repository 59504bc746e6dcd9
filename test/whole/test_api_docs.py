"""The manual's reference pages describe what the code has."""

import argparse
import dataclasses
import importlib
import inspect
import pkgutil
import re
from fnmatch import fnmatch
from pathlib import Path

import pytest
from manual import ROOT, entries, mentioned, rows, section

import hls4ml_q
from hls4ml_q import unsupported
from hls4ml_q.api.verification import Verification
from hls4ml_q.backends.vendor.build_record import RECORD_FORMAT_VERSION
from hls4ml_q.cli.parser import make_parser
from hls4ml_q.cli.sources import DESIGN_SETTINGS
from hls4ml_q.config import schema, yaml_io
from hls4ml_q.config.project import DEFAULTS, KEYWORDS, WRITER_KEYWORDS
from hls4ml_q.config.schema import CONFIG_FORMAT_VERSION
from hls4ml_q.config.values import Ignored
from hls4ml_q.frontend import loading
from hls4ml_q.frontend.folding import MAX_FOLDED_GROWTH
from hls4ml_q.frontend.handlers.resize import MAX_RESIZED_LENGTH
from hls4ml_q.frontend.handlers.windows import MAX_WINDOWS_SIZE
from hls4ml_q.host import stages
from hls4ml_q.host.image import IMAGE_FORMAT_VERSION
from hls4ml_q.host.port import PORTS_FORMAT_VERSION, Port
from hls4ml_q.host.serial_link import LINK_FORMAT_VERSION
from hls4ml_q.ir.types import OVERFLOW_MODES, ROUNDING_MODES
from hls4ml_q.project.archive import ARCHIVE_FORMAT_VERSION
from hls4ml_q.project.folder import PROJECT_FORMAT_VERSION, read_manifest
from hls4ml_q.technology import devices
from hls4ml_q.technology.device_file import DEVICES_FORMAT_VERSION

PUBLIC = [
    "hls4ml_q",
    *(f"hls4ml_q.{name}" for name in ["converters", "utils", "report", "profiling", "exploration", "extend"]),
]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    onnx_file = ROOT / "example-models" / "digits_mlp.onnx"
    return hls4ml_q.convert_from_onnx_model(onnx_file, tmp_path_factory.mktemp("docs"), "P", board="pynq-z2")


def test_the_reference_takes_every_public_name_from_its_docstring():
    paths = re.findall(r"^::: (\S+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    listed = list(map(pkgutil.resolve_name, paths))
    exported = [getattr(module, name) for module in map(importlib.import_module, PUBLIC) for name in module.__all__]
    assert len(set(listed)) == len(listed) and set(listed) == set(filter(callable, exported))
    assert {module.__name__ for module in exported if inspect.ismodule(module)} <= {*PUBLIC, "hls4ml_q.model"}
    members = [member for name, member in vars(hls4ml_q.ModelGraph).items() if not name.startswith("_")]
    # A dataclass without a docstring is given its signature.
    assert [each for each in (*listed, *members) if not (each.__doc__ or "").rstrip().endswith(".")] == []


def test_keywords_and_results_are_documented(model):
    estimate = model.estimate()
    assert {*KEYWORDS, *WRITER_KEYWORDS} <= {"version", *mentioned(hls4ml_q.utils.create_config.__doc__)}
    assert {*estimate, *estimate["Layers"][0]} <= mentioned(section("api.md", "What estimate gives"))
    assert set(entries(section("api.md", "What verify gives"))) == {f.name for f in dataclasses.fields(Verification)}


def test_the_stated_versions_are_current():
    stated = re.findall(r"\| (\d+) \|$", section("formats.md", "File formats"), re.MULTILINE)
    current = [PROJECT_FORMAT_VERSION, ARCHIVE_FORMAT_VERSION, PORTS_FORMAT_VERSION]
    current += [CONFIG_FORMAT_VERSION, DEVICES_FORMAT_VERSION, RECORD_FORMAT_VERSION, IMAGE_FORMAT_VERSION]
    current.append(LINK_FORMAT_VERSION)
    assert list(map(int, stated)) == current


def test_every_file_of_a_project_and_field_of_a_port_is_documented(model):
    model.write()
    patterns = [re.sub("/$", "/*", name) for name in entries(section("formats.md", "Project folder"))]
    written = read_manifest(Path(model.config.get_output_dir())).files
    assert written and [name for name in written if not any(fnmatch(name, pattern) for pattern in patterns)] == []
    ports = section("formats.md", "ports.json")
    assert set(entries(ports)) == {field.name for field in dataclasses.fields(Port)}
    assert set(stages._OPS) <= mentioned(ports)


KEYS_BY_HEADING = {
    "Top level": schema.PROJECT_KEYS,
    "WriterConfig": schema.WRITER_KEYS,
    "HLSConfig": schema.HLS_KEYS,
    "Model": schema.MODEL_KEYS,
    "Layers": schema.LAYER_KEYS,
    "Precisions": schema.ROLES | {"maximum": schema.MODEL_ROLES["maximum"]},
}


def test_every_key_is_documented_in_its_place():
    without_effect = set()
    for heading, keys in KEYS_BY_HEADING.items():
        ignored = {key for key, parser in keys.items() if isinstance(parser, Ignored) or parser is schema.dropped}
        assert set(entries(section("configuration.md", heading))) == set(keys) - ignored
        without_effect |= ignored
    assert set(entries(section("configuration.md", "Keys without effect"))) == without_effect


def test_the_stated_defaults_modes_boards_and_limits_are_current():
    stated = {key.strip("`"): default for key, default, _ in rows(section("configuration.md", "Top level"))}
    for key, default in {**DEFAULTS, "Part": devices.DEFAULT_PART}.items():
        assert stated[key] == f"`{default}`"
    assert {*ROUNDING_MODES, *OVERFLOW_MODES} <= mentioned(section("configuration.md", "Precisions"))
    boards = yaml_io.read_yaml(Path(devices.__file__).with_suffix(".yml"))["Boards"]
    assert set(entries(section("configuration.md", "Boards and parts"))) == set(boards)
    limits = [(loading.MAX_FILE_BYTES + 1) >> 30, loading.MAX_NODES, MAX_FOLDED_GROWTH, MAX_RESIZED_LENGTH]
    limits += [loading.MAX_TENSOR_SIZE, MAX_WINDOWS_SIZE, schema.MAX_FIFO_DEPTH]
    limits += [yaml_io.MAX_YAML_BYTES >> 20, yaml_io.MAX_YAML_DEPTH, yaml_io.MAX_YAML_VALUES]
    assert re.findall(r"\d+(?:,\d+)*", section("configuration.md", "Limits")) == [f"{limit:,}" for limit in limits]


def test_every_command_is_documented_with_its_options():
    (commands,) = (action.choices for action in make_parser()._actions if action.dest == "command")
    assert list(entries(section("cli.md", "Command line"))) == list(commands)
    for name, parser in commands.items():
        text = section("cli.md", name)
        shared = [heading for heading in ("Sources", "Settings") if f"(#{heading.lower()})" in text]
        documented = {
            flag for heading in (name, "Every command", *shared) for flag in entries(section("cli.md", heading))
        }
        shown = (action for action in parser._actions if action.help != argparse.SUPPRESS)
        assert documented == {flag for action in shown for flag in action.option_strings}, name


def test_each_setting_is_documented_with_its_key():
    stated = {flags: re.match("`(.*?)`", key)[1] for flags, key in rows(section("cli.md", "Settings"))}
    assert stated == {", ".join(f"`{flag}`" for flag in setting.flags): setting.key for setting in DESIGN_SETTINGS}


def test_every_unsupported_name_of_hls4mls_is_documented():
    tables = (*unsupported._REASONS.values(), *unsupported._MEMBERS.values())
    names = {"register_layer", *(name for reasons in tables for name in reasons)}
    assert set(entries(section("migrating.md", "Not supported"))) == names
