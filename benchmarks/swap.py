"""Time a change of model: the check in the background, how long that holds up the policy's thread, and the switch."""

import threading
import time
from collections import defaultdict

import numpy as np

from copark_ros.core import topics
from copark_ros.core.settings import SHIPPED_MODEL, CanSettings, Settings
from copark_ros.core.vehicle import SALOON, surround_rig
from copark_ros.policy.node import Policy
from copark_ros.ros.model_loader import checked

settings = Settings(vehicle=SALOON, cameras=surround_rig(SALOON), can=CanSettings(interface="virtual"))
policy, rows = Policy(settings), []
for _ in range(20):
    mail, beats = defaultdict(list), [time.perf_counter()]
    loader = threading.Thread(target=lambda mail=mail: mail[topics.WEIGHTS].append(checked(settings, SHIPPED_MODEL)))
    loader.start()
    while loader.is_alive():
        time.sleep(0.001)
        beats.append(time.perf_counter())
    policy.step(0, mail)
    rows.append((beats[-1] - beats[0], np.diff(beats).max(), time.perf_counter() - beats[-1]))
for name, column in zip(("check", "longest hold-up", "switch"), 1000 * np.transpose(rows), strict=True):
    print(f"{name}: median {np.median(column):.2f} ms, worst {column.max():.2f} ms")
