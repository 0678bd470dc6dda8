"""Fitting a cuboid to a click, a rectangle or a rough cuboid, in ray-cast scenes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.ray_casting import BEAMS_16, HEIGHT, ONE_BEAM, box, car, person, scan, seen_from

from hfcore.errors import HyperframeError
from hfcore.geometry.cuboid import iou, rows_inside, wrapped
from hfcore.tracking.cuboid.fit import fit_at_point, fit_in_rectangle, refit
from hfcore.tracking.cuboid.sizes import usual_size


def clicks(points, true):
    """The object's highest, nearest and farthest points."""
    own = points[rows_inside(true, points, 0.05)]
    own = own[own[:, 2] > true[2] - true[5] / 4]
    ranges = np.hypot(own[:, 0], own[:, 1])
    return own[[own[:, 2].argmax(), ranges.argmin(), ranges.argmax()]]


def worst_click(things, label="car", **lidar):
    """The lowest IoU with the first thing."""
    points, true = scan(things, **lidar), seen_from(things[0], height=lidar.get("height", HEIGHT))
    return min(iou(fit_at_point(points, xyz, label), true) for xyz in clicks(points, true))


@pytest.mark.parametrize("place", [(10, 4, 0.5), (12, 0, 0), (9, 0, np.pi / 2), (22, -7, 2.4)])
@pytest.mark.parametrize("label", ["car", "object"])
def test_one_click_gives_the_whole_car_from_any_side(place, label):
    assert worst_click([car(*place)], label) > 0.85


NEIGHBOURS = {
    "nose to tail": [car(5.3, 5), car(14.7, 5)],
    "wall": [box(10, 6.2, 30, 0.3, 3)],
    "low wall at the bumper": [box(12.35, 5, 0.2, 20, 0.9)],
    "tree": [box(10, 5, 5, 5, 2, bottom=2.0), box(10, 6.6, 0.3, 0.3, 2)],
    "person": [person(7, 4.5)],
    "kerb": [box(10, 8, 40, 4, 0.13)],
}


@pytest.mark.parametrize("name", NEIGHBOURS)
def test_neighbours_are_left_out(name):
    assert worst_click([car(10, 5), *NEIGHBOURS[name]]) > 0.8


def test_a_car_grows_into_the_shadow_of_what_hides_it():
    assert worst_click([car(12, 0, np.pi / 2), box(6, 1.2, 0.3, 2, 2.5)]) > 0.8


def test_it_stands_on_a_slope():
    true = car(12, 3, np.pi / 2, bottom=12 * 0.1)
    assert worst_click([true], slope=(0.1, 0)) > 0.85


@pytest.mark.parametrize("yaw", [0.2, 0.2 - np.pi])
def test_the_heading_points_to_the_bonnet(yaw):
    points, true = scan([car(11, 4, yaw)]), seen_from(car(11, 4, yaw))
    assert abs(wrapped(fit_at_point(points, clicks(points, true)[0], "car")[6] - yaw)) < 0.05


def test_a_click_on_the_ground_takes_the_object_beside_it():
    points = scan([car(10, 4)])
    assert iou(fit_at_point(points, (9, 2.5, -HEIGHT), "car"), seen_from(car(10, 4))) > 0.85


def test_a_sloppy_rectangle_takes_the_car_in_its_middle():
    true = car(11, 3, 0.7)
    points = scan([true, car(12.5, -0.9, 0.7), person(9, 5)])
    assert iou(fit_in_rectangle(points, (11.3, 2.7, 5.5, 5, 0), "car"), seen_from(true)) > 0.85


def test_an_unknown_class_gets_the_size_of_its_points():
    crate = box(8, 3, 1.9, 1.2, 1.4, -0.3)
    things = [crate, box(8.5, 5.4, 1, 1, 1)]
    assert worst_click(things, "object") > 0.85
    assert iou(fit_in_rectangle(scan(things), (8, 3, 3, 2.5, 0), "thing"), seen_from(crate)) > 0.85


def test_a_given_size_replaces_that_of_the_class():
    points = scan([box(14, 0, 6, 2.1, 2.4)])
    fitted = fit_at_point(points, (11, 0, -0.5), "car", size=(6, 2.1, 2.4))
    assert_allclose(fitted, seen_from(box(14, 0, 6, 2.1, 2.4)), atol=0.12)


def test_other_lidars_and_classes():
    assert worst_click([box(6, 2, 2.8, 1.15, 2.15, 1)], "forklift", beams=BEAMS_16, height=1) > 0.8
    assert worst_click([person(7, 1), person(7, 2)], "pedestrian") > 0.55
    assert worst_click([box(4, 1, 1.2, 0.8, 0.15, 0.3)], "pallet", height=0.8) > 0.6


def test_a_2d_laser_scan_gives_the_footprint():
    true = seen_from(car(9, 4, 1.0), height=0.75)
    points = scan([car(9, 4, 1.0), box(14, 0, 0.2, 30, 2)], beams=ONE_BEAM, height=0.75)
    assert iou(fit_at_point(points, points[rows_inside(true, points, 0.1)[0]], "car"), true) > 0.85
    assert iou(fit_in_rectangle(points, (9, 4, 4.5, 5, 0), "car"), true) > 0.85


@pytest.mark.parametrize("keep_size", [False, True])
def test_refitting_keeps_the_direction_and_then_changes_nothing(keep_size):
    points, true = scan([car(10, 4, 0.4)]), seen_from(car(10, 4, 0.4))
    rough = true + np.array([0.5, -0.4, 0.3, 0.2, 0.05, 0, np.pi + 0.25, 0, 0])
    fitted = refit(points, rough, "car", keep_size=keep_size)
    assert iou(fitted, true) > 0.85 and abs(wrapped(fitted[6] - 0.4 - np.pi)) < 0.05
    assert (fitted[3:6] == rough[3:6]).all() == keep_size
    assert_array_equal(refit(points, fitted, "car", keep_size=keep_size), fitted)


def test_beams_without_a_return_and_further_columns_change_nothing():
    points = scan([car(10, 4)])
    untidy = np.vstack([points, np.full((5, 3), np.nan), np.full((5, 3), np.inf), np.zeros((5, 3))])
    untidy = np.column_stack([untidy, np.ones(len(untidy))])
    fitted = [fit_at_point(one, (8, 4, -1), "car") for one in (points, untidy)]
    assert_allclose(*fitted, atol=1e-3)


@pytest.mark.parametrize("label", ["car", "object"])
@pytest.mark.parametrize("points", [scan([car(10, 4)]), np.zeros((0, 4)), np.full((9, 3), np.nan)])
def test_bare_ground_is_refused(points, label):
    with pytest.raises(HyperframeError, match="no object here"):
        fit_at_point(points, (10, -4, -HEIGHT), label)
    with pytest.raises(HyperframeError, match="no object here"):
        fit_in_rectangle(points, (10, -4, 4, 2, 0), label)
    with pytest.raises(HyperframeError, match="no object here"):
        refit(points, seen_from(car(10, -4)), label)


def test_class_names_are_recognised_in_any_spelling():
    same = {
        "vehicle.car": "car",
        "human.pedestrian.adult": "Person",
        "vehicle.bus.rigid": "BUS",
        "movable_object.trafficcone": "TrafficCone",
        "pallets": "pallet",
    }
    for name, plain in same.items():
        assert usual_size(name).tolist() == usual_size(plain).tolist()
    assert usual_size("object") is None and usual_size("cart") is None
