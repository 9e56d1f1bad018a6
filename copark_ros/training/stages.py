"""The settings of each stage of training, and why it is there."""

from dataclasses import replace

from copark_ros.training.ppo import PpoSettings
from copark_ros.training.rewards import LAYERED, OUTCOME, Stakes
from copark_ros.training.seeing import SeeingSettings
from copark_ros.training.self_play import PlaySettings
from copark_ros.training.slot_finding import SLOTS

SEE = SeeingSettings()
DRIVE = PpoSettings()
JOIN = SeeingSettings(name="join", steps=24_000, rate=6e-4, last_rate_share=0.01)
# A real network repeats its mistakes while the car stands still. A driver that has not met that waits for them to pass.
POLISH = replace(
    DRIVE,
    name="polish",
    updates=1500,
    rate=3e-4,
    entropy=(0.003, 0.001),
    first_slack=1.0,
    first_wander_share=0.25,
    error_span_m=0.4,
)
# What stops a car by then is rare: a dark patch taken for a kerb. So see many patches, and dwell on the mistakes.
SHARPEN = SeeingSettings(
    name="sharpen",
    steps=22_000,
    rate=4e-4,
    last_rate_share=0.01,
    pool_shards=150,
    steps_per_shard=40,
    most_patches=24,
    kept_share=0.35,
)
# No real garage looks like the simulator.
HARDEN = replace(
    SHARPEN,
    name="harden",
    steps=16_000,
    batch=48,
    rate=5e-4,
    pool_shards=70,
    steps_per_shard=100,
    wild_share=0.4,
    kept_share=0.6,
)
# The hardest views are then mostly wild ones, and the precision that a tight slot needs suffers. This wins it back.
SETTLE = replace(HARDEN, name="settle", steps=7000, rate=3e-4, wild_share=0.15, kept_share=0.5, steps_per_shard=80)
# A tight slot takes many moves close to things, which the usual rewards make dearer than waiting outside it.
TIGHTEN = replace(
    POLISH,
    name="tighten",
    updates=2200,
    rate=5e-4,
    gamma=0.996,
    entropy=(0.006, 0.001),
    first_wander_share=0.5,
    tight_sevenths=4,
    stakes=Stakes(parked=5.0, contact=-6.0, gear_change=-0.1, nearness=-0.04, near_m=0.3, limit_s=150.0),
)
# Vision that has met no dirt or raindrops takes them for obstacles, and is unsure of people, who cast no shadow.
WEATHER = replace(
    HARDEN, name="weather", steps=9000, wild_share=0.15, foul_share=0.55, crowd_share=0.35, kept_share=0.7
)
# Beside self-play, vision goes on meeting what the Disturber sends, but wins back its precision in fair weather.
CROWD = replace(
    WEATHER, name="crowd", steps=3600, rate=2.5e-4, pool_shards=40, foul_share=0.3, crowd_share=0.25, kept_share=0.5
)
SELF_PLAY = PlaySettings(
    name="self-play",
    updates=540,
    scenes=12_000,
    rate=3e-4,
    gamma=0.995,
    gae_lambda=0.95,
    entropy=(0.003, 0.001),
    first_slack=1.0,
    first_wander_share=0.2,
    error_span_m=POLISH.error_span_m,
    tight_sevenths=2,
    stakes=TIGHTEN.stakes._replace(form=LAYERED),
)
AT_RANDOM = replace(SELF_PLAY, name="at-random", disturber_share=0.0)  # what self-play is compared with
# A driver whose tyres always followed the rim at once makes moves at a kerb that are too short for real ones to turn.
TYRES = replace(SELF_PLAY, name="tyres", tyre_lag_m=0.45, first_magnitude=1.0)
ATTACK = replace(
    SELF_PLAY, name="attack", updates=120, scenes=4000, calm_share=0.0, first_wander_share=0.0, tight_sevenths=1
)
BY_OUTCOME = replace(POLISH, name="outcome", stakes=OUTCOME)
# With a GPU, both seeing networks can meet many more pictures than two cores show them in a day.
MASTER = replace(
    HARDEN,
    name="master",
    steps=72_000,
    batch=1024,
    rate=2e-3,
    pool_shards=1200,
    steps_per_shard=45,
    wild_share=0.3,
    foul_share=0.5,
    crowd_share=0.3,
    kept_share=0.7,
)
DRIVER_ALONE = {each.name: each for each in (SELF_PLAY, TYRES, AT_RANDOM, BY_OUTCOME)}
VISION_ALONE = {each.name: each for each in (WEATHER, MASTER)}
MASTER_SLOTS = replace(SLOTS, name="master-slots", steps=13_000, batch=128, pool_shards=500, steps_per_shard=18)
TUNE = replace(HARDEN, name="tune", steps=1500, rate=3e-4, shard_scenes=20, pool_shards=40, steps_per_shard=60)
