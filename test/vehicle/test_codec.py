import math
import struct

import pytest

from copark_ros.core.files import InputError
from copark_ros.core.messages import CanFrame
from copark_ros.core.vehicle import NEUTRAL, REVERSE
from copark_ros.vehicle.checksums import crc8
from copark_ros.vehicle.codec import BadFrameError, Codec
from support.kits import HERE, fitted
from support.trial import lot

ORDERS = {"steering": -0.124, "throttle": 0.1, "brake": 0.5, "speed": -0.5, "gear": REVERSE, "enable": True}


def frame(frame_id, payload, counter=0):
    data = (payload | counter << 52).to_bytes(7, "little")
    return CanFrame(frame_id, data + bytes([crc8(struct.pack("<H", frame_id) + data)]))


@pytest.fixture
def cart():
    return fitted("cart").settings(lot((5, 0, 0)))


def test_the_checksum_has_the_catalogued_check_value():
    assert crc8(b"123456789") == 0x4B


def test_a_command_matches_bits_packed_from_the_dbc_text(settings):
    command, payload = Codec(settings).commands[0x100, False], (-1800 & 0xFFFF) | 400 << 16 | 2000 << 28 | 5 << 40
    assert [command.encode(ORDERS) for _ in range(18)] == [frame(0x100, payload, n % 16) for n in range(18)]


def test_an_odd_kits_frames_match_bytes_worked_out_from_its_dbc(cart):
    """1.8 km/h is 180, and 90 degrees mirrored is 1.571 rad above an offset of -10: 11571."""
    codec = Codec(cart)
    for n in range(17):
        body = bytes([0x76, 0x00, 0xB4, 0x2D, 0x33, 0x01, n % 15])
        assert codec.commands[0x10001, True].encode(ORDERS) == CanFrame(0x10001, bytes([sum(body) % 256]) + body, True)
    values = codec.reports[513, False].decode(bytes.fromhex("fc7c a8fd 67 03 28 00"))
    assert values.pop("enabled") == (True,)
    assert values == pytest.approx(
        {
            "steering": -0.124,
            "speed": -math.tau * 0.33,
            "gear": REVERSE,
            "parking_brake": True,
            "override": "State.Hands",
            "fault": "",
            "brake": 0.2,
        }
    )


def test_a_value_that_the_profile_does_not_name_confirms_nothing(cart):
    values = Codec(cart).reports[513, False].decode(bytes.fromhex("0000 0000 3f 01 00 00"))
    assert (values["gear"], values["parking_brake"], values["override"]) == (NEUTRAL, None, "")


@pytest.mark.parametrize(
    ("data", "said"), [("7fff 0000 00 00 00 00", "Wheel holds no valid value"), ("00", "too short")]
)
def test_a_report_that_cannot_be_true_is_refused(cart, data, said):
    with pytest.raises(BadFrameError, match=said):
        Codec(cart).reports[513, False].decode(bytes.fromhex(data))


@pytest.mark.parametrize("wrong", [{"steering": math.nan}, {"steering": 2.0}, {"throttle": -0.1}])
def test_what_does_not_fit_is_never_encoded(settings, wrong):
    with pytest.raises(BadFrameError, match="does not fit"):
        Codec(settings).commands[0x100, False].encode(ORDERS | wrong)


def test_every_flipped_bit_is_caught(settings):
    command = Codec(settings).commands[0x100, False]
    good = int.from_bytes(command.encode(ORDERS).data)
    for bit in range(64):
        with pytest.raises(BadFrameError, match="checksum"):
            command.decode((good ^ 1 << bit).to_bytes(8))


def test_a_stuck_counter_is_ignored_and_then_a_fault(settings):
    pulses, stuck = Codec(settings).reports[0x202, False], frame(0x202, 0, 5).data
    assert [pulses.decode(stuck) is None for _ in range(3)] == [False, True, True]
    with pytest.raises(BadFrameError, match="counters"):
        pulses.decode(stuck)


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        ("profile", "      Lever: {means: gear, values: {P: 9, R: 7, N: 5, D: 3}}\n", "", "cannot shift gear"),
        ("profile", "      Go: enable\n", "", "needs enable in commands"),
        ("profile", "      Pedal: {means: brake, unit: percent}\n", "", "to tell a standstill from a creep"),
        ("profile", "      Hands: {means: override, when: [2, 3]}\n", "", "so that the driver can take over"),
        ("profile", "Go: enable", "Go: enabel", "Go: unknown meaning 'enabel'; did you mean enable"),
        ("profile", "Go: enable", "Go: dead_man", "no signal there can mean dead_man"),
        ("profile", "Go: enable", "Go: {means: enable, sign: -1}", "enable takes no sign"),
        ("profile", "Trouble: fault", "Trouble: {means: brake, unit: ratio}", "2 signals mean brake"),
        ("profile", ", unit: km/h", "", "speed needs a unit"),
        ("profile", "R: 7", "R: 3", "a different number for each of D, N, R"),
        ("profile", "R: 7", "R: 70", "Lever: needs 70, but holds only 0 to 15"),
        ("profile", "Pace:", "Pase:", "has no Pase; is can.dbc"),
        ("profile", "State:", "Statte:", "has no Statte; did you mean State"),
        ("profile", "Mode: 2", "Mode: 0", "Pace: is multiplexed; add Mode: 2"),
        ("profile", "Beat: counter", "Beat: xor", "Beat: a checksum must fill one whole byte"),
        (
            "profile",
            "unit: rad",
            "unit: deg",
            "Wheel: needs .*450, but holds only -10 to 10; check chassis.steering_wheel_lock",
        ),
        ("dbc", "BU_:", " " * 8_000_000, "larger than the limit"),
        ("dbc", "BO_ ", "?", "not a valid DBC"),
        ("dbc", "State: 8", "State: 12", "CAN FD"),
    ],
    ids=lambda each: each[:30],
)
def test_an_unfit_profile_or_dbc_is_refused_with_the_cause(cart, tmp_path, file, old, new, said):
    (tmp_path / file).write_text(getattr(cart.can, file).read_text().replace(old, new))
    with pytest.raises(InputError, match=said):
        Codec(cart.model_copy(update={"can": cart.can.model_copy(update={file: tmp_path / file})}))


def test_turning_rates_need_the_wheels_radius(cart, settings):
    with pytest.raises(InputError, match=r"is in rpm, so the parameter file needs chassis\.wheel_radius_m"):
        Codec(cart.model_copy(update={"chassis": settings.chassis}))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig"])
def test_a_dbc_reads_the_same_however_it_was_saved(cart, tmp_path, encoding):
    (tmp_path / "a.dbc").write_text((HERE / "cart.dbc").read_text() + 'CM_ "±5°";\n', encoding, newline="\r\n")
    saved = Codec(cart.model_copy(update={"can": cart.can.model_copy(update={"dbc": tmp_path / "a.dbc"})}))
    assert saved.commands[0x10001, True].encode(ORDERS) == Codec(cart).commands[0x10001, True].encode(ORDERS)


def test_a_float_signal_is_sent_as_a_float_and_within_its_range(cart, tmp_path):
    text = (HERE / "cart.dbc").read_text().replace("39|16@0+ (0.001,-10)", "32|32@1- (1,0)")
    text = text.replace("48|2@", "16|2@").replace("56|4@", "20|4@").replace("23|16@0+ (0.", "24|8@1+ (0.")
    (tmp_path / "a.dbc").write_text(text + "SIG_VALTYPE_ 2147549185 Wheel : 1;\n")
    codec = Codec(cart.model_copy(update={"can": cart.can.model_copy(update={"dbc": tmp_path / "a.dbc"})}))
    assert codec.commands[0x10001, True].encode(ORDERS).data[4:] == struct.pack("<f", math.pi / 2)
    with pytest.raises(BadFrameError):
        codec.commands[0x10001, True].encode(ORDERS | {"steering": 0.124 * 10.1 / (math.pi / 2)})


def test_signals_for_comparison_are_numbers_only_where_they_are_quantities(settings):
    command = Codec(settings).commands[0x100, False]
    signals = command.signals(command.encode(ORDERS).data)
    assert (signals["SteeringWheel"], signals["Counter"], "Checksum" in signals) == (-90.0, "0", False)
