const element = (id) => document.getElementById(id);
const { scene, hull, frames } = JSON.parse(element("data").textContent);
const BLUE = "#5aa2ff", AMBER = "#ffb52e", GREEN = "#55d68a", GREY = "#6b7482";
const FILLS = { car: "#4a525e", kerb: "#8a8370", cone: "#e0703a" };

function place([x, y, yaw], points) {
  const cos = Math.cos(yaw), sin = Math.sin(yaw);
  return points.map(([u, v]) => [x + cos * u - sin * v, y + sin * u + cos * v]);
}

function box(pose, [centre, length, width], nose = 0) {
  const back = centre - length, front = centre + length;
  return place(pose, [[back, -width], [front, -width], [front - nose, 0], [front, width], [back, width]]);
}

function path(pen, points, { stroke, fill, width = 2, closed = true }) {
  pen.beginPath();
  points.forEach(([x, y]) => pen.lineTo(x, y));
  if (closed) pen.closePath();
  if (fill && closed) { pen.fillStyle = fill; pen.fill(); }
  Object.assign(pen, { strokeStyle: stroke || fill, lineWidth: width, lineCap: "round", lineJoin: "round" });
  pen.stroke();
}

const covered = [scene.goal, ...frames.map((frame) => frame.pose)].flatMap((pose) => box(pose, hull));
const [[left, right], [bottom, upper]] = [0, 1].map((axis) => {
  const values = covered.map((point) => point[axis]);
  return [Math.min(...values) - 3, Math.max(...values) + 3];
});

function drawTop(index) {
  const canvas = element("top"), pen = canvas.getContext("2d"), frame = frames[index];
  const scale = Math.min(canvas.width / (right - left), canvas.height / (upper - bottom));
  const draw = (points, style) => path(pen, points.map(([x, y]) =>
    [canvas.width / 2 + scale * (x - (left + right) / 2), canvas.height / 2 - scale * (y - (bottom + upper) / 2)]), style);
  pen.clearRect(0, 0, canvas.width, canvas.height);
  scene.slots.forEach((slot) => draw(slot, { stroke: "#39414d" }));
  scene.obstacles.forEach(({ kind, points, closed }) =>
    draw(points.length > 1 ? points : [points[0], points[0]], { fill: FILLS[kind] || "#7c8594", closed, width: 4 }));
  scene.movers.forEach(({ size_m }, n) => draw(box(frame.movers[n], [0, size_m[0] / 2, size_m[1] / 2]), { fill: "#e26fd0" }));
  draw(box(scene.goal, hull), { stroke: AMBER, width: 3 });
  draw(frames.slice(0, index + 1).map((each) => each.pose), { stroke: BLUE, closed: false });
  draw(box(frame.pose, hull), { stroke: BLUE, fill: "#5aa2ff55", width: 3 });
  draw(box(frame.pose, hull, 0.6), { stroke: BLUE });
  place(frame.pose, frame.points_cm.map(([x, y]) => [x / 100, y / 100]))
    .forEach(([x, y]) => draw([[x, y], [x + 0.001, y]], { stroke: GREEN, width: 6, closed: false }));
}

function drawChart(id, limit, index, name, shown, behind = []) {
  const canvas = element(id), pen = canvas.getContext("2d"), { width, height } = canvas;
  const x = (n) => (width * n) / Math.max(1, frames.length - 1), y = (value) => (height / 2) * (1 - value / limit / 1.1);
  pen.clearRect(0, 0, width, height);
  path(pen, [[0, y(0)], [width, y(0)]], { stroke: "#39414d" });
  [...behind, [shown, BLUE]].forEach(([series, stroke]) =>
    path(pen, frames.map((frame, n) => [x(n), y(frame[name][series])]), { stroke, width: 3, closed: false }));
  path(pen, [[x(index), 0], [x(index), height]], { stroke: AMBER });
  Object.assign(pen, { fillStyle: "#e4e7ec", font: "24px system-ui" });
  pen.fillText(frames[index][name][shown].toFixed(2), 10, 28);
}

const cacheLimits = frames[0].cache.map((_, n) => Math.max(0.1, ...frames.map((frame) => Math.abs(frame.cache[n]))));
const slider = element("time"), button = element("play");
slider.max = frames.length - 1;

function show() {
  const index = Number(slider.value), frame = frames[index];
  drawTop(index);
  drawChart("speed", 1.3, index, "speed", 0, [[1, GREY]]);
  drawChart("steer", scene.vehicle.max_steer_rad, index, "steer", 0, [[1, GREY]]);
  cacheLimits.forEach((limit, n) => drawChart(`cache${n}`, limit, index, "cache", n));
  ["cameras", "views"].forEach((name) => { element(name).src = `data:image/jpeg;base64,${frame[name]}`; });
  element("status").textContent = `${frame.t.toFixed(1)} s, ${frame.status}`;
}

let playing = true;
function setPlaying(value) {
  playing = value;
  button.textContent = playing ? "Pause" : "Play";
}
button.onclick = () => {
  if (!playing && slider.value === slider.max) slider.value = 0;
  setPlaying(!playing);
};
slider.oninput = () => { setPlaying(false); show(); };
setInterval(() => {
  if (!playing) return;
  slider.stepUp();
  show();
  setPlaying(slider.value !== slider.max);
}, 1000 * (frames[1].t - frames[0].t));
show();
