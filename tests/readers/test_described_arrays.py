"""MATLAB and NWB files, and what attributes say about an array."""

import sys

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import zarr
from support.reader_findings import said
from support.recordings import ramp

import hfcore as hf

GYRO = ramp(100, 3, dtype="f8")


def save_v5(path, variables):
    scipy.io.savemat(path, variables, do_compression=True)


def save_v73(path, variables):
    """MATLAB stores each array with its axes reversed, and texts as UTF-16 numbers."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            is_text = isinstance(value, str)
            value = np.frombuffer(value.encode("utf-16-le"), "<u2") if is_text else value
            file[name] = np.atleast_2d(value).T
            file[name].attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")


@pytest.fixture(params=[save_v5, save_v73])
def matlab(request, tmp_path):
    def load(**variables):
        request.param(tmp_path / "a.mat", variables)
        return hf.load(tmp_path / "a.mat")

    return load


@pytest.mark.parametrize("timing", [{"t": np.arange(100) / 50}, {"fs": 50.0}])
@pytest.mark.parametrize("gyro", [GYRO, GYRO.T])
def test_matlabs_axis_order_holds_with_or_without_times(matlab, gyro, timing):
    frame = matlab(gyro=gyro, force=GYRO[:, 0], subject="Zoë", **timing)
    assert np.array_equal(frame.channels["gyro"].to_numpy(), GYRO)
    assert frame.channels["force"].to_numpy().ravel().tolist() == GYRO[:, 0].tolist()
    assert frame.channels["gyro"].timestamps[-1] == 1.98
    assert set(frame.channels) == {"gyro", "force"}
    assert frame.metadata["attributes"]["subject"] == "Zoë"


def test_matlabs_rows_are_samples_even_with_more_columns_and_images_stack_last(matlab):
    wide, images = ramp(80, 200, dtype="f8"), ramp(20, 30, 3, 80, dtype="u1")
    channels = matlab(wide=wide, video=images, fs=10.0).channels
    assert np.array_equal(channels["wide"].to_numpy(), wide)
    assert np.array_equal(channels["video"][7], images[..., 7])
    assert np.array_equal(channels["video"].to_numpy(), np.moveaxis(images, -1, 0))


def test_matlabs_dense_eeg_has_a_row_for_each_electrode(matlab):
    assert matlab(eeg=np.zeros((128, 2500)), srate=250.0).channels["eeg"].shape == (2500, 128)


def test_a_datenum_is_a_date(matlab):
    times = (
        matlab(time=739_373.5 + np.arange(100) / 8_640_000, gyro=GYRO).channels["gyro"].timestamps
    )
    assert times[[0, -1]] - 1_714_564_800 == pytest.approx([0, 0.99], abs=2e-5)


def test_an_export_of_matlabs_arrays_is_not_turned_again(matlab, tmp_path):
    out = hf.export(matlab(gyro=GYRO, fs=50.0), tmp_path / "out.hdf5", format="robomimic").path
    assert np.array_equal(hf.load(out).channels["obs/gyro"].to_numpy(), GYRO)


def test_structs_cells_and_what_cannot_be_read(tmp_path):
    fixes = np.array([(n / 2, np.array([n, 1.0])) for n in range(6)], [("t", "O"), ("xy", "O")])
    feet = np.empty(2, object)
    feet[:] = [{"gyro": GYRO, "fs": 100.0}, {"gyro": GYRO[:90], "fs": 30.0}]
    save_v5(path := tmp_path / "a.mat", {"gps": fixes, "feet": feet, "links": scipy.sparse.eye(3)})
    frame = hf.load(path)
    assert (
        frame.channels["gps/xy"][5].tolist() == [5, 1]
        and frame.channels["gps/xy"].timestamps[5] == 2.5
    )
    assert [frame.channels[f"feet/{n}/gyro"].sample_rate for n in (1, 2)] == [100, 30]
    assert "links was skipped: it is a sparse matrix" in said(frame)
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(hf.HyperframeError, match="copied whole"):
        hf.load(path)


def test_a_file_that_crashes_its_parser_gives_an_error(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"gyro": GYRO})
    data = bytearray(path.read_bytes())
    data[data.index(b"gyro") + 4] = 0xEF  # The values' type, which SciPy looks up unchecked.
    path.write_bytes(data)
    with pytest.raises(hf.HyperframeError, match=r"a\.mat: cannot be read"):
        hf.load(path)


def test_nwb_series_have_their_start_rate_and_conversion(tmp_path):
    with h5py.File(path := tmp_path / "a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file["session_start_time"] = "2024-01-01T00:00:00+00:00"
        file["general/electrodes/x"] = np.zeros(384)
        probe = file.create_group("acquisition/probe")
        probe["data"] = np.full((100, 2), 10, "i2")
        probe["data"].attrs.update(conversion=0.5, offset=1.0, unit="volts")
        probe["channel_conversion"] = [1.0, 3.0]
        probe["starting_time"] = 5.0
        probe["starting_time"].attrs["rate"] = 1000.0
        file["acquisition/wheel/data"] = np.zeros(100)
        file["acquisition/wheel/timestamps"] = np.arange(100) / 10
        file["acquisition/wheel/timestamps"].attrs.update(interval=1, unit="seconds")
    channels = hf.load(path).channels
    assert set(channels) == {"acquisition/probe/data", "acquisition/wheel/data"}
    probe = channels["acquisition/probe/data"]
    assert probe[0].tolist() == [6, 16] and probe.timestamps[[0, -1]].tolist() == [5, 5.099]
    assert channels["acquisition/wheel/data"].timestamps[-1] == 9.9


def test_nwb_keeps_a_short_series_and_names_what_has_only_times(tmp_path):
    with h5py.File(path := tmp_path / "a.nwb", "w") as file:
        file.attrs["nwb_version"] = "2.7.0"
        file["file_create_date"] = ["2024-01-01T00:00:00+00:00"]
        file["acquisition/cam/external_file"] = ["cam.mp4"]
        file["acquisition/cam/timestamps"] = np.arange(50) / 30
        file["intervals/trials/start_time"] = np.arange(7.0)
        for name, count in (("long", 500), ("short", 20)):
            file[f"acquisition/{name}/data"] = np.zeros(count)
            file[f"acquisition/{name}/starting_time"] = 2.0
            file[f"acquisition/{name}/starting_time"].attrs["rate"] = 10.0
    frame = hf.load(path)
    assert list(frame.channels) == ["acquisition/long/data", "acquisition/short/data"]
    assert "times but no samples: acquisition/cam, intervals/trials" in said(frame)


def test_attributes_give_a_start_a_period_and_a_scale(tmp_path):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["emg"] = np.full(100, 8, "i2")
        file["emg"].attrs.update(start_time="2024-05-01T12:00:00", sample_period_ms=2, scale=0.25)
        file["range"] = np.full(100, 8, "i2")
        file["range"].attrs.update(fs=10, scale=16, offset=3)
    channels = hf.load(path).channels
    assert channels["emg"].timestamps_ns[1] == 1_714_564_800_002_000_000
    assert (channels["emg"][0], channels["range"][0]) == (2, 8)


def test_a_codec_of_imagecodecs_is_used_or_its_package_is_named(tmp_path, monkeypatch):
    store = zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=2)
    store["state"] = GYRO
    store.create_array("camera", shape=(100, 16, 16, 3), dtype="u1", compressors=None)
    described = path / "camera/.zarray"
    codec = '"compressor": {"id": "imagecodecs_absent"}'
    described.write_text(described.read_text().replace('"compressor": null', codec))
    monkeypatch.setitem(sys.modules, "imagecodecs.numcodecs", None)
    frame = hf.load(path, rate=10)
    assert list(frame.channels) == ["state"] and "`filters` extra (imagecodecs)" in said(frame)
