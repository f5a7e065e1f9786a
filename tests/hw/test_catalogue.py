"""The database: its names and its sources."""

import pickle
import re
import subprocess
from importlib.resources import files

import pytest

from kernlint.hw import Gpu, all_gpus, find_gpu, match_gpu
from kernlint.hw.catalogue import read_data, read_toml, source_titles, tables
from kernlint.hw.custom import define_gpu
from kernlint.hw.gpu import name_key
from kernlint.options import UsageError
from tests.helpers import needs

REQUIRED = """hd4650 hd4870 hd5850 hd5870 hd8670m rv670 gtx285 9500gt gfx803 gfx906 gfx90a gfx1030 gfx1100
sm_61 sm_75 sm_86 sm_90 xe-lp mali-g76"""


@pytest.mark.parametrize("name", REQUIRED.split())
def test_released_names_stay(name):
    assert find_gpu(name) == find_gpu(name.upper())


@pytest.mark.parametrize(
    ("spelling", "card"),
    [
        ("gfx803", "r9-nano"),
        ("xe-lp", "iris-xe"),
        ("gfx906:sramecc+:xnack-", "radeon-vii"),
        ("gfx906+sram-ecc", "radeon-vii"),
        ("ATI RV770", "hd4870"),
        ("ATI Radeon HD 4870", "hd4870"),
        ("Cypress", "hd5870"),
        ("ATI Mobility Radeon HD 5870", "hd5770"),
        ("AMD OLAND (DRM 2.50.0, 5.4.0, LLVM 12.0.0)", "w4170m"),
        ("AMD Radeon RX 580 Compute Engine", "rx580"),
        ("AMD Radeon RX 580 Series (polaris10, LLVM 15.0.7)", "rx580"),
        ("NVIDIA GeForce RTX 2080 Ti", "rtx2080ti"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        ("NVIDIA A100-SXM4-40GB", "a100"),
        ("Tesla K40m", "k40"),
        ("Intel(R) UHD Graphics 620 [0x5917]", "uhd620"),
        ("Intel(R) Iris(R) Xe Graphics", "iris-xe"),
        ("Intel(R) Arc(TM) A770 Graphics", "arc-a770"),
        ("Intel(R) Data Center GPU Max 1100", "max1100"),
        ("Intel(R) Gen9 HD Graphics NEO", "hd530"),
        ("QUALCOMM Adreno(TM)", "adreno650"),
        ("Mali-G610 MC6 r0p0", "mali-g610"),
        ("Apple M1", "apple-m1"),
        ("Apple M3 Max", "apple-m3-max"),
        ("Tesla P100-PCIE-16GB", "p100"),
        ("NVIDIA A100 80GB PCIe", "a100"),
        ("NVIDIA H100 PCIe", "h100-pcie"),
        ("NVIDIA GeForce RTX 4060 Laptop GPU", "rtx4060-laptop"),
        ("NVIDIA GeForce GTX 1070 with Max-Q Design", "gtx1070"),
        ("Intel(R) Arc(TM) 140V GPU (16GB)", "arc-140v"),
        ("Mali-G720-Immortalis MC7 r0p0", "mali-g720"),
        ("sm_90a", "h100"),
    ],
)
def test_device_names(spelling, card):
    assert find_gpu(spelling).name == card


def test_a_mali_name_gives_its_cores():
    assert find_gpu("Mali-G610 MC4 r0p0").compute_units == 4
    assert find_gpu("Mali-G610 MC0").compute_units == find_gpu("mali-g610").compute_units


def test_no_spelling_names_two_cards():
    owners = {}
    for gpu in all_gpus():
        for spelling in (gpu.name, gpu.title, *gpu.aliases):
            assert owners.setdefault(name_key(spelling), gpu.name) == gpu.name
            assert find_gpu(spelling) == gpu


def test_a_target_stands_for_a_card_of_that_target():
    for target in {gpu.target for gpu in all_gpus()} - {None}:
        assert find_gpu(target).target == target


@pytest.mark.parametrize(
    ("wrong", "meant"),
    [("gfx96", "gfx906"), ("hd487", "hd4870"), ("RTX 3095", "rtx3090"), ("7900", "rx7900xt")],
)
def test_suggestions(wrong, meant):
    with pytest.raises(UsageError, match=f"did you mean .*{meant}"):
        find_gpu(wrong)


@pytest.mark.parametrize(
    ("wrong", "vendor"),
    [("m6", "Apple"), ("m9", "Apple"), ("a760", "Intel"), ("rx9999", "AMD"), ("rtx6090", "NVIDIA")],
)
def test_a_suggestion_keeps_to_one_vendor(wrong, vendor):
    with pytest.raises(UsageError) as error:
        find_gpu(wrong)
    suggested = str(error.value).partition("did you mean ")[2].partition("?")[0].split(", ")
    assert {find_gpu(name).vendor for name in suggested} == {vendor}


@needs("clang-19")
@pytest.mark.parametrize("triple", ["amdgcn-amd-amdhsa", "nvptx64"])
def test_every_target_of_llvm_is_known(triple):
    command = ["clang-19", "-target", triple, "-nogpulib", "-print-supported-cpus"]
    listed = re.findall(r"^\t(\S+)$", subprocess.run(command, capture_output=True, text=True).stderr, re.M)
    assert len(listed) > 20
    assert [name for name in listed if not match_gpu(name) and not name.startswith("generic")] == []


@pytest.mark.parametrize("name", ["", " ", "()", "nvidia", "\udcff"])
def test_names_of_nothing(name):
    assert match_gpu(name) is None


def test_every_file_is_read_and_no_table_is_hidden_by_another():
    names = [
        file.name[:-5] for file in (files("kernlint.hw") / "data").iterdir() if file.name.endswith(".toml")
    ]
    for kind in ("card", "architecture"):
        assert sorted(tables(kind)) == sorted(
            each for name in names for each in read_toml(name).get(kind, ())
        )


def test_every_card_is_sourced_and_sound():
    for gpu in all_gpus():
        assert gpu.sources
        assert set(gpu.unconfirmed) <= set(Gpu._fields)
        assert gpu.wave in gpu.simd_widths
        assert gpu.typical_group_size <= gpu.default_max_group_size <= gpu.max_group_size
        assert hash(pickle.loads(pickle.dumps(gpu))) == hash(gpu)
    cited = {key for gpu in all_gpus() for key in gpu.sources}
    for listed in re.findall(r"^sources = (.*)", read_data("rates.toml"), re.MULTILINE):
        cited.update(re.findall(r'"(.*?)"', listed))
    assert cited == set(source_titles())


def test_a_table_confirms_what_it_sets():
    assert not find_gpu("hd4870").confirmed("max_group_size")
    assert find_gpu("hd4650").confirmed("max_group_size")
    assert find_gpu("sm_90").confirmed("local_overhead")
    assert not find_gpu("sm_86").confirmed("local_overhead")


def test_lock_step():
    lanes = {
        "sm_61": 32,
        "sm_70": 1,
        "sm_90": 1,
        "xe-lp": 8,
        "xe2": 16,
        "gfx1100": 32,
        "gfx906": 64,
        "hd4650": 32,
    }
    assert {name: find_gpu(name).lockstep_lanes for name in lanes} == lanes


def test_a_defined_gpu_extends_a_known_one():
    mine = define_gpu(
        "rtx3060", {"extends": "sm_86", "compute_units": 28, "aliases": ["GeForce RTX 3060 12GB"]}
    )
    assert (mine.compute_units, mine.max_waves, mine.title) == (28, 48, "rtx3060")
    assert find_gpu("NVIDIA GeForce RTX 3060 12GB", [mine]) == mine
    assert find_gpu("sm_86", [mine]).name == "rtx3090"
    assert define_gpu("laptop", {"extends": "rtx3060"}, [mine]).compute_units == 28


def test_a_defined_gpu_takes_precedence():
    mine = define_gpu("gfx906", {"extends": "gfx906", "compute_units": 64})
    assert find_gpu("GFX906", [mine]) == mine


def test_derived_fields_follow():
    narrow = define_gpu("narrow", {"extends": "hd4870", "wave": 16, "max_group_size": 64})
    assert (narrow.simd_widths, narrow.lockstep_lanes) == ((16,), 16)
    assert (narrow.max_group_dimensions, narrow.default_max_group_size) == ((64, 64, 64), 64)
    assert narrow.confirmed("max_group_size")
    assert define_gpu("same", {"extends": "sm_86", "fp16": True}).max_group_dimensions == (1024, 1024, 64)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({}, "extends: name the nearest"),
        ({"extends": "gfx96"}, "did you mean gfx906"),
        ({"extends": "sm_86", "compute_unit": 2}, "did you mean `compute_units`"),
        ({"extends": "sm_86", "family": "gcn"}, "family: unknown key"),
        ({"extends": "sm_86", "compute_units": 0}, "a whole number from 1"),
        ({"extends": "sm_86", "compute_units": True}, "a whole number from 1"),
        ({"extends": "sm_86", "fp64": "yes"}, "true or false"),
        ({"extends": "sm_86", "coalescing": "best"}, "one of .in-order"),
        ({"extends": "sm_86", "max_group_dimensions": [1, 2]}, "three positive"),
        ({"extends": "sm_86", "register_steps": [[2, 1], [1, 2]]}, "rising"),
        ({"extends": "sm_86", "unconfirmed": ["wav"]}, "did you mean `wave`"),
        ({"extends": "gfx1100", "wave": 16}, "one of `simd_widths`"),
        ({"extends": "gfx906", "local_per_group": 1 << 20}, "set both"),
        ([], "must be a table"),
    ],
)
def test_a_wrong_definition_says_what_to_change(fields, complaint):
    with pytest.raises(UsageError, match=f"GPU 'mine': .*{complaint}"):
        define_gpu("mine", fields)
