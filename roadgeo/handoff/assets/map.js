// The interactive map. Its data comes from webmap.py. Users' words are only ever set as text.
const data = JSON.parse(document.getElementById("map-data").textContent);
const root = document.getElementById("map");
const [sheet, canvas, chooser, clock, slider, play, caption, legend, ruler, tip] = [
  ".sheet", "canvas", "select", ".clock", "input", ".play", "output", ".legend", ".ruler", ".tip",
].map((selector) => root.querySelector(selector));
const pen = canvas.getContext("2d");
const PIXELS_PER_MM = 3.5;
const SLOW_MS = 40;

let view = null; // The centre in metres, and pixels per metre.
let drawn = null; // The view on the canvas, and how long it took to draw.
let shown = null;
let base = null;
let marked = -1;
let redrawing = 0;
let playing = 0;

async function unpack(text, Type) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const size = Type.BYTES_PER_ELEMENT, count = planes.length / size;
  if (size === 1) return new Type(planes.buffer);
  return new Type(planes.map((_, i) => planes[(i % size) * count + Math.floor(i / size)]).buffer);
}

async function unpackTexts({ codes, texts }) {
  const words = JSON.parse(new TextDecoder().decode(await unpack(texts, Uint8Array)));
  const numbers = await unpack(codes, Int32Array);
  return (cell) => words[numbers[cell]];
}

async function unpackLayer(packed) {
  const [xy, lengths, owners, rows] = await Promise.all(
    [packed.steps, packed.lengths, packed.owners, packed.rows].map((text) => unpack(text, Int32Array)));
  for (let i = 2; i < xy.length; i++) xy[i] += xy[i - 2];
  const starts = new Int32Array(lengths.length + 1);
  const boxes = new Float64Array(4 * lengths.length);
  lengths.forEach((length, part) => {
    owners[part] += part ? owners[part - 1] : 0;
    starts[part + 1] = starts[part] + 2 * length;
    let [west, south, east, north] = [Infinity, Infinity, -Infinity, -Infinity];
    for (let i = starts[part]; i < starts[part + 1]; i += 2) {
      west = Math.min(west, xy[i]), east = Math.max(east, xy[i]);
      south = Math.min(south, xy[i + 1]), north = Math.max(north, xy[i + 1]);
    }
    boxes.set([west, south, east, north], 4 * part);
  });
  const name = packed.names ? await unpackTexts(packed.names) : () => "";
  return { count: rows.length, rows, xy, starts, owners, boxes, name };
}

const layerOf = (name) => (data.layers[name].unpacked ??= unpackLayer(data.layers[name]));
const cellOf = (feature) => slider.valueAsNumber * shown.layer.count + feature;
const toScreenX = (x) => (x - view.x) * view.scale + sheet.clientWidth / 2;
const toScreenY = (y) => (view.y - y) * view.scale + sheet.clientHeight / 2;
const toMap = (left, top) => [
  view.x + (left - sheet.clientWidth / 2) / view.scale,
  view.y - (top - sheet.clientHeight / 2) / view.scale,
];

function element(tag, text = "", ...children) {
  const made = document.createElement(tag);
  made.append(...children, text);
  return made;
}

function partsWithin({ boxes }, west, south, east, north) {
  const parts = [];
  for (let i = 0; i < boxes.length; i += 4) {
    const apart = boxes[i] > east || boxes[i + 1] > north || boxes[i + 2] < west || boxes[i + 3] < south;
    if (!apart) parts.push(i / 4);
  }
  return parts;
}

function partsInView(layer) {
  const [west, north] = toMap(-10, -10);
  const [east, south] = toMap(sheet.clientWidth + 10, sheet.clientHeight + 10);
  return partsWithin(layer, west, south, east, north);
}

function drawParts({ xy, starts }, parts, colour, size, points) {
  const [left, top, scale] = [toScreenX(0), toScreenY(0), view.scale];
  Object.assign(pen, { fillStyle: colour, strokeStyle: points ? "#fff" : colour });
  Object.assign(pen, { lineWidth: points ? 0.8 : size, lineCap: "round", lineJoin: "round" });
  const batch = points ? 1 : 200; // Long paths are slow to stroke.
  for (let first = 0; first < parts.length; first += batch) {
    pen.beginPath();
    for (const part of parts.slice(first, first + batch)) {
      for (let i = starts[part]; i < starts[part + 1]; i += 2) {
        const x = left + xy[i] * scale, y = top - xy[i + 1] * scale;
        if (points) pen.arc(x, y, size / 2, 0, 2 * Math.PI);
        else if (i === starts[part]) pen.moveTo(x, y);
        else pen.lineTo(x, y);
      }
    }
    if (points) pen.fill();
    if (!points || size > 6) pen.stroke();
  }
}

function sizeOf(weight, points, thinning = 1) {
  return PIXELS_PER_MM * (points ? data.sizes[weight] * Math.sqrt(thinning) : data.widths[weight] * thinning);
}

function draw() {
  const started = performance.now();
  const { map, layer, classes } = shown;
  canvas.width = sheet.clientWidth * devicePixelRatio;
  canvas.height = sheet.clientHeight * devicePixelRatio;
  canvas.style.transform = "";
  pen.scale(devicePixelRatio, devicePixelRatio);

  const parts = partsInView(layer);
  const byClass = map.looks.map(() => []);
  const offset = cellOf(0);
  const classOf = (part) => classes[offset + layer.owners[part]];
  for (const part of parts) byClass[classOf(part)]?.push(part);
  const roads = !base ? [] : base === layer ? parts : partsInView(base);
  const thinning = Math.max(0.25, Math.min(1.2, 3.2 / roads.length ** 0.18));
  const bare = base === layer ? roads.filter((part) => classOf(part) < 0) : roads;
  if (base) drawParts(base, bare, data.bare.colour, sizeOf(1, false, thinning), false);
  const halo = parts.filter((part) => layer.owners[part] === marked);
  drawParts(layer, halo, "#56b4e9", map.points ? 28 : 14, map.points);
  const order = [...map.looks.keys()].sort((a, b) => map.looks[a].weight - map.looks[b].weight);
  for (const index of order) {
    const { colour, weight } = map.looks[index];
    drawParts(layer, byClass[index], colour, sizeOf(weight, map.points, thinning), map.points);
  }

  const metres = 10 ** Math.floor(Math.log10(200 / view.scale));
  ruler.style.width = `${metres * view.scale}px`;
  ruler.textContent = metres < 1000 ? `${metres} m` : `${metres / 1000} km`;
  caption.value = map.hours.length ? `${map.hours[slider.value]} local` : "";
  drawn = { ...view, width: sheet.clientWidth, height: sheet.clientHeight, took: performance.now() - started };
  root.dataset.drawn = byClass.map((members) => members.length).join(" ");
}

// While a large map moves, its last picture is stretched in its place.
function redraw() {
  tip.hidden = true;
  if (!drawn) return;
  const ratio = view.scale / drawn.scale;
  const left = toScreenX(drawn.x) - (ratio * sheet.clientWidth) / 2;
  const top = toScreenY(drawn.y) - (ratio * sheet.clientHeight) / 2;
  canvas.style.transform = `translate(${left}px, ${top}px) scale(${ratio})`;
  clearTimeout(redrawing);
  redrawing = setTimeout(draw, drawn.took > SLOW_MS ? 150 : 0);
}

function fit([west, south, east, north]) {
  const scale = Math.min(sheet.clientWidth / (east - west), sheet.clientHeight / (north - south));
  view = { x: (west + east) / 2, y: (south + north) / 2, scale };
}

function zoom(factor, left = sheet.clientWidth / 2, top = sheet.clientHeight / 2) {
  const [x, y] = toMap(left, top);
  const scale = Math.max(1e-5, Math.min(8, view.scale * factor));
  const kept = view.scale / scale;
  view = { x: x + (view.x - x) * kept, y: y + (view.y - y) * kept, scale };
  redraw();
}

function pan(right, down) {
  view = { ...view, x: view.x - right / view.scale, y: view.y + down / view.scale };
  redraw();
}

function drawLegend({ map, layer, classes }) {
  const looks = layer === base && classes.includes(-1) ? [...map.looks, data.bare] : map.looks;
  const rows = looks.filter((look) => look.weight).map((look) => {
    const swatch = element("i");
    const size = Math.max(2, sizeOf(look.weight, map.points));
    const [width, margin] = map.points ? [size, (22 - size) / 2] : [22, 0];
    Object.assign(swatch.style, { background: look.colour, width: `${width}px`, height: `${size}px` });
    swatch.style.marginInline = `${margin}px ${margin + 8}px`;
    return element("div", look.label, swatch);
  });
  legend.replaceChildren(element("b", map.measure), ...rows, element("small", map.remark));
}

async function show(index) {
  const map = data.maps[index];
  chooser.value = index;
  const [layer, classes, ...texts] = await Promise.all([
    layerOf(map.layer), unpack(map.classes, Int8Array), ...map.facts.map(unpackTexts)]);
  if (Number(chooser.value) !== index) return;
  const same = shown ? map.hours.indexOf(shown.map.hours[slider.value]) : -1;
  shown = { map, layer, classes, texts };
  marked = -1;
  slider.max = Math.max(0, map.hours.length - 1);
  slider.value = same < 0 ? map.opening : same;
  clock.hidden = !map.hours.length;
  drawLegend(shown);
  if (!view) fit(data.bounds);
  draw();
}

function distanceTo({ xy, starts }, part, x, y) {
  let least = Infinity;
  for (let i = starts[part]; i < starts[part + 1]; i += 2) {
    const next = Math.min(i + 2, starts[part + 1] - 2);
    const [dx, dy, px, py] = [xy[next] - xy[i], xy[next + 1] - xy[i + 1], x - xy[i], y - xy[i + 1]];
    const along = Math.max(0, Math.min(1, (px * dx + py * dy) / (dx * dx + dy * dy) || 0));
    least = Math.min(least, Math.hypot(px - along * dx, py - along * dy));
  }
  return least;
}

function point(left, top) {
  const { map, layer, classes, texts } = shown;
  const [x, y] = toMap(left, top);
  const reach = 9 / view.scale;
  let [cell, feature, least] = [-1, -1, reach];
  for (const part of partsWithin(layer, x - reach, y - reach, x + reach, y + reach)) {
    const distance = distanceTo(layer, part, x, y);
    const owner = layer.owners[part];
    if (distance < least && classes[cellOf(owner)] >= 0) [cell, feature, least] = [cellOf(owner), owner, distance];
  }
  tip.hidden = cell < 0;
  if (tip.hidden) return;
  const facts = map.facts.map(({ label }, index) => [label, texts[index](cell)]);
  if (!facts.length) facts.push([map.measure, map.looks[classes[cell]].label]);
  const lines = facts.filter(([, text]) => text).map((fact) => element("div", fact.join(": ")));
  tip.replaceChildren(element("b", layer.name(feature) ?? "No name"), ...lines);
  tip.style.left = `${Math.max(0, Math.min(left + 14, sheet.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${top + (top > sheet.clientHeight / 2 ? -14 - tip.offsetHeight : 14)}px`;
}

async function goTo(name, row) {
  await show(data.maps.findIndex((map) => map.name === name));
  const { boxes, owners, rows } = shown.layer;
  const feature = rows.indexOf(row);
  const parts = [...owners.keys()].filter((part) => owners[part] === feature);
  const sides = [0, 1, 2, 3].map((side) => parts.map((part) => boxes[4 * part + side]));
  if (parts.length) fit(sides.map((at, side) => (side < 2 ? Math.min(...at) - 500 : Math.max(...at) + 500)));
  marked = feature;
  draw();
  root.scrollIntoView({ block: "center" });
}

function advance() {
  slider.value = (slider.valueAsNumber + 1) % (Number(slider.max) + 1);
  draw();
  playing = setTimeout(advance, 600);
}

function listen() {
  const within = (event) => {
    const frame = sheet.getBoundingClientRect();
    return [event.clientX - frame.left, event.clientY - frame.top];
  };
  let held = null;
  chooser.onchange = () => show(Number(chooser.value));
  slider.oninput = redraw;
  play.onclick = () => {
    if (playing) playing = clearTimeout(playing);
    else advance();
    play.textContent = playing ? "Pause" : "Play";
  };
  canvas.onpointerdown = (event) => {
    held = within(event);
    canvas.setPointerCapture(event.pointerId);
    point(...held);
  };
  canvas.onpointerup = canvas.onpointercancel = () => (held = null);
  canvas.onpointerleave = (event) => (tip.hidden ||= event.pointerType === "mouse");
  canvas.onpointermove = (event) => {
    const [left, top] = within(event);
    if (!held) return point(left, top);
    pan(left - held[0], top - held[1]);
    held = [left, top];
  };
  canvas.ondblclick = (event) => zoom(2, ...within(event));
  canvas.onwheel = (event) => { // Until the map is clicked, the wheel scrolls the page.
    if (document.activeElement !== canvas && !event.ctrlKey) return;
    event.preventDefault();
    zoom(event.deltaY < 0 ? 1.25 : 0.8, ...within(event));
  };
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: [80, 0], ArrowRight: [-80, 0], ArrowUp: [0, 80], ArrowDown: [0, -80] }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (step) pan(...step);
    if (factor) zoom(factor);
    return !step && !factor;
  };
  for (const button of root.querySelectorAll("[data-zoom]")) {
    const factor = Number(button.dataset.zoom);
    button.onclick = () => (factor ? zoom(factor) : (fit(data.bounds), redraw()));
  }
  for (const button of document.querySelectorAll("[data-row]")) {
    button.hidden = !data.maps.some((map) => map.name === button.dataset.map);
    button.onclick = () => goTo(button.dataset.map, Number(button.dataset.row));
  }
  new ResizeObserver(() => {
    if (!(view.scale > 0)) fit(data.bounds); // A notebook may build its output out of sight.
    if (sheet.clientWidth !== drawn.width || sheet.clientHeight !== drawn.height) redraw();
  }).observe(sheet);
}

const groups = {};
data.maps.forEach((map, index) => {
  groups[map.group] ??= Object.assign(chooser.appendChild(element("optgroup")), { label: map.group });
  groups[map.group].append(new Option(map.title, index));
});
root.querySelector(".credit").textContent = data.credit;
base = data.layers.segments ? await layerOf("segments") : null;
await show(0);
listen();
