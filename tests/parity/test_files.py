"""Files that other libraries wrote, and ours in their hands."""

import ctypes
import functools
import itertools
import json
import pickle
import zipfile
from random import Random

import numpy as np
import pytest
import torch
from bridge import ALL, NAMES, download, upload, upload_as_view
from compare import assert_agree
from draw import SHAPES, Draw
from safetensors import safe_open
from safetensors.torch import save_file
from wick import WickError, c_type, wk

IN_NUMPY = tuple(dtype for dtype in ALL if dtype != torch.bfloat16)


@functools.cache
def examples(dtypes):
    return {
        f'{NAMES[dtype]}/é "{shape}"': Draw("file", shape, dtype, "special").tensor(extreme=True).contiguous()
        for dtype, shape in itertools.product(dtypes, SHAPES)
    }


def assert_holds(path, device, want):
    for loaded in wk.load(path, device), wk.load_mapped(path):
        assert sorted(wk.dict_name(loaded, index) for index in range(wk.dict_count(loaded))) == sorted(want)
        for name, tensor in want.items():
            assert_agree(download(wk.dict_get(loaded, name)), tensor, what=name)
        wk.dict_free(loaded)


def save(path, tensors, device, **options):
    saved, rng = wk.dict_new(), Random(0)
    for name, tensor in tensors.items():
        wk.dict_put(saved, name, upload_as_view(tensor, device, rng))
    wk.save_with(path, saved, options)
    wk.dict_free(saved)


def test_loads_what_safetensors_writes(device, tmp_path):
    written = examples(ALL)
    save_file(written, tmp_path / "all.safetensors", metadata={"format": "pt"})
    assert_holds(tmp_path / "all.safetensors", device, written)


def test_safetensors_loads_ours(device, tmp_path):
    written = examples(ALL)
    note = c_type("wk_note")(b"format", "pt \n é".encode())
    save(
        tmp_path / "all.safetensors",
        written,
        device,
        metadata=c_type("wk_metadata")(1, ctypes.addressof(note)),
    )
    with safe_open(tmp_path / "all.safetensors", "pt") as file:
        assert sorted(file.keys()) == sorted(written)
        assert file.metadata() == {"format": "pt \n é"}
        for name, tensor in written.items():
            assert_agree(file.get_tensor(name), tensor, what=name)


def test_loads_a_sharded_checkpoint(device, tmp_path):
    written = examples((torch.bfloat16, torch.int64))
    shards = {name: f"model-0000{index % 3}-of-00003.safetensors" for index, name in enumerate(written)}
    for shard in set(shards.values()):
        save_file({name: written[name] for name in written if shards[name] == shard}, tmp_path / shard)
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": shards}, indent=2))
    assert_holds(index, device, written)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_loads_every_npy(device, tmp_path, version):
    for dtype, byte_order, order in itertools.product(IN_NUMPY, "<>", "CF"):
        tensor = Draw("npy", (2, 3, 4), dtype, "special").tensor(extreme=True)
        array = tensor.numpy().astype(tensor.numpy().dtype.newbyteorder(byte_order), order=order)
        with (tmp_path / "t.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version)
        assert_holds(tmp_path / "t.npy", device, {"t": tensor})


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64_from", [zipfile.ZIP64_LIMIT, 200])
def test_loads_every_npz(device, tmp_path, monkeypatch, write, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    written = examples(IN_NUMPY) | {"large": torch.rand(300, 320).T}
    write(tmp_path / "all.npz", **{name: tensor.numpy() for name, tensor in written.items()})
    assert_holds(tmp_path / "all.npz", device, written)


def test_loads_an_npz_that_an_archiver_made(device, tmp_path):
    np.save(tmp_path / "t.npy", np.arange(3))
    with zipfile.ZipFile(tmp_path / "t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"PK\5\6 is how the last record starts"
        archive.writestr("data/", "")
        archive.write(tmp_path / "t.npy", "data/t.npy")
        archive.writestr("__MACOSX/data/._t.npy", "resource fork")
    assert_holds(tmp_path / "t.zip", device, {"data/t": torch.arange(3)})


@pytest.mark.parametrize("compress", [False, True])
def test_numpy_loads_our_npz(device, tmp_path, compress):
    for written in examples(IN_NUMPY) | {"large": torch.rand(300, 320)}, {}:
        save(tmp_path / "all.npz", written, device, compress=compress)
        with np.load(tmp_path / "all.npz") as archive:
            assert archive.files == list(written)
            for name, tensor in written.items():
                assert_agree(torch.from_numpy(archive[name]), tensor, what=name)


def test_numpy_loads_our_npy(device, tmp_path):
    for name, tensor in examples((torch.bool, torch.float16, torch.uint64)).items():
        save(tmp_path / "t.npy", {name: tensor}, device)
        assert_agree(torch.from_numpy(np.load(tmp_path / "t.npy")), tensor, what=name)


def zip_by_lzma(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("t.npy", "")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda file: torch.save({"t": torch.ones(1)}, file), "PyTorch or Python pickle"),
        (lambda file: torch.save({}, file, _use_new_zipfile_serialization=False), "PyTorch or Python pickle"),
        (lambda file: pickle.dump({}, file), "PyTorch or Python pickle"),
        (lambda file: np.save(file, np.array([{}])), "object array"),
        (lambda file: np.savez(file, fine=np.ones(1), config={}), '"config" .* object array'),
        (lambda file: np.save(file, np.zeros(1, "i4,f4")), "structured array"),
        (lambda file: [np.save(file, np.ones(1)) for _ in range(2)], "several arrays"),
        (zip_by_lzma, "method 14"),
    ],
)
def test_names_what_it_cannot_load(tmp_path, write, message):
    with (tmp_path / "model.safetensors").open("wb") as file:
        write(file)
    with pytest.raises(WickError, match=message):
        wk.load_mapped(tmp_path / "model.safetensors")


def test_a_quantized_tensor_is_stored_as_the_manual_says(device, tmp_path):
    scheme = c_type("wk_quant_scheme")()
    wk.quant_scheme_parse("q4", ctypes.byref(scheme))
    weight, saved = wk.quantize(upload(torch.randn(3, 70), device), scheme, None), wk.dict_new()
    wk.dict_put(saved, "w", weight)
    wk.save(tmp_path / "q.safetensors", saved)
    wk.dict_free(saved)
    with safe_open(tmp_path / "q.safetensors", "pt") as file:
        note = json.loads(file.metadata()["wick.quantized"])
        packed, scales = file.get_tensor("w.codes").view(torch.int8), file.get_tensor("w.scales")
    assert note == {
        "version": 1,
        "tensors": {"w": {"scheme": "q4f:32:f16", "dtype": "f32", "shape": [3, 70]}},
    }
    codes = torch.stack([packed << 4 >> 4, packed >> 4], -1).flatten(1)[:, :70]
    assert torch.equal(
        codes * scales.float().repeat_interleave(32, 1)[:, :70], download(wk.dequantize(weight))
    )
