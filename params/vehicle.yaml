# An example car. Copy this file, describe your own, and pass it as params:=FILE. `copark doctor` checks it,
# and `copark calibrate` refines it.
# Metres and radians unless a key says otherwise. Positions are from the ground under the middle of the rear axle:
# x forward, y left, z up. Paths count from this file's folder.
# `vehicle` is required, and `cameras` or `lidars`. Every other value that is not commented out is the default.

vehicle:
  wheelbase_m: 2.8
  front_overhang_m: 0.95
  rear_overhang_m: 0.95
  width_m: 1.9              # over the mirrors
  max_steer_rad: 0.62       # of a virtual centre front wheel, at full lock

# Fisheyes of about 190 degrees. Pitch is positive looking down. Each camera also takes:
#   roll_rad: 0.0
#   topic: /camera/front/image_raw    one that ends in /compressed carries CompressedImage
#   stamp_offset_s: 0.0               added to its stamps
# The lens comes from the camera_info topic beside the image, unless you give one of:
#   calibration: front.yaml           a ROS, OpenCV fisheye or Kalibr file
#   calibration_camera: cam0          with that, to pick from a Kalibr chain
#   lens: {model: equidistant, width: 1280, height: 720, fx: 386, fy: 386, cx: 639.5, cy: 359.5, distortion: [0, 0, 0, 0]}
# A Kalibr file with T_cam_imu also places the camera, if you leave out its position and angles.
cameras:
  front: {position_m: [3.72, 0.0, 0.7], yaw_rad: 0.0, pitch_rad: 0.45}
  rear: {position_m: [-0.89, 0.0, 0.9], yaw_rad: 3.14159, pitch_rad: 0.55}
  left: {position_m: [1.96, 0.95, 1.0], yaw_rad: 1.5708, pitch_rad: 0.75}
  right: {position_m: [1.96, -0.95, 1.0], yaw_rad: -1.5708, pitch_rad: 0.75}

imu:
  topic: /imu/data
  position_m: [0.0, 0.0, 0.0]
  rpy_rad: [0.0, 0.0, 0.0]  # its mounting, as in a URDF; upside down is [3.14159, 0, 0]
  gyro_bias_radps: [0.0, 0.0, 0.0]  # in the car's axes; it is learnt anew at each standstill
  accel_bias_mps2: [0.0, 0.0]       # forwards and to the left
  stamp_offset_s: 0.0               # added to its stamps

# A real car arms only with one of these, a LiDAR or policy.vision_checked. At most 32.
range_sensors:
  # - {topic: /ultrasonic/rear_left, position_m: [-0.95, 0.3], yaw_rad: 3.14159}    # sensor_msgs/Range
  # - {topic: /scan, kind: scan, position_m: [3.8, 0.0], yaw_rad: 0.0}              # sensor_msgs/LaserScan

# They fill the grid and feed the shield. min_range_m is how near each can see; the default is 0.5.
lidars:
  # - {topic: /lidar/front_left/points, position_m: [3.75, 0.95, 0.45], rpy_rad: [0, 0, 0.785], min_range_m: 0.2}
  # - {topic: /scan_rear, kind: scan, position_m: [-0.95, -0.95, 0.3], rpy_rad: [0, 0, -2.356]}   # LaserScan

joystick:
  topic: /joy
  # dead_man_button: 4      # without it, the profile's dead_man signal is the dead-man input
  # arm_button: 0
  # emergency_stop_button: 1

output: can                 # or ackermann, for a car that has its own ROS driver

can:
  interface: socketcan      # any of python-can's
  channel: can0
  # send_channel: /dev/ttyACM1  # a second adapter on the same bus, where two processes cannot share one
  bitrate: 500000
  profile: copark           # pacmod3, raptor, pix_hooke, or your own file
  # dbc: my_car.dbc         # the kit's; default: dbc/copark.dbc

ackermann:
  command_topic: /ackermann_cmd     # AckermannDriveStamped, out
  report_topic: /ackermann_report   # AckermannDriveStamped, in: the measured steering angle and signed speed
  engaged_topic: /dbw_enabled       # std_msgs/Bool, in: false once the driver has taken over

chassis:
  steering_wheel_lock_deg: 450  # the steering wheel's angle at full lock, from its centre
  steering_wheel_centre_deg: 0.0  # what it reads when the car goes straight; positive is left
  wheel_scale: 1.0          # the true speed over the reported one
  pulse_m: 0.021            # travel for one count of a wheel's pulse counter
  # wheel_radius_m: 0.33    # rolling; needed where wheel speeds come in rad/s or rpm
  throttle_mps2: 3.0        # acceleration at full throttle
  brake_mps2: 8.0           # deceleration at full brake
  creep_mps2: 0.45          # push from idling in gear, at rest
  creep_mps: 1.6            # the speed at which that push has faded
  tyre_lag_m: 0.0           # how far the car rolls before its tyres follow the steering
  steer_delay_s: 0.15       # from a command until the wheel starts to turn

adapter:
  enabled: true             # with false, only the damping is left
  damping: true             # of reverse steering, in the last metre
  band_edges_mps: [0.83, 2.22]  # between the three speed bands
  gains: [1.0, 1.0, 1.0]    # on reverse steering in each band; refined while driving, by up to 25 %
  # knot_gains: [1.0, 1.0, 1.0]   # and at 15 %, 50 % and all of the lock, from `copark calibrate`
  load_kg: 0                # without knot_gains, a network makes them from the car's size and these three
  tyre_pressure: 1.0        # as a share of the right one
  backlash_deg: 0.0         # play at the road wheels
  dead_band_deg: 1.5        # at the steering wheel
  dead_band_map: [[0.0, 1.0]]   # pairs of a share of the lock and a multiple of that, joined by lines

policy:
  name: auto                # or copark, planner, hybrid, parking_e2e, or your own
  sensors: camera           # or lidar
  tracker: rear_wheel       # or pure_pursuit
  max_speed_mps: 1.2        # 0.3 to 1.2
  careful_speed_mps: 0.8    # the limit in a narrow place or on a slope:
  narrow_m: 0.8             #   something is this near on both sides,
  steep_deg: 5.0            #   or the car is pitched this much
  # model: run/copark.onnx  # default: the shipped weights
  # hybrid_model: run/hybrid.onnx
  # e2e_model: run/parking_e2e.onnx
  # vision_checked: v0123456789abcde   # from `copark doctor --vision`

slots:
  snap: true                # a click means the slot under it; with false, the click stands
  search: offer             # or take, to park in the first slot that fits without arming again
