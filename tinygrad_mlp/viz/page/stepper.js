
// Shows one step at a time. The user's text only ever goes into textContent.
const byId = (id) => document.getElementById(id);
const { tensors, forward, backward, remark } = JSON.parse(byId("walk").textContent);
const steps = [...forward, ...backward];
const camera = new Camera(byId("picture"));
const halo = camera.svg.appendChild(document.createElementNS(camera.svg.namespaceURI, "rect"));
halo.id = "halo";
halo.setAttribute("rx", 8);
let position = 0;

// A folded box stands for several tensors, and so for several steps.
const stepsOfBox = new Map();
steps.forEach((step, index) => {
  const box = boxOf(step);
  if (!box) return;
  if (!stepsOfBox.has(box)) stepsOfBox.set(box, []);
  stepsOfBox.get(box).push(index);
});

function boxOf(step) {
  const id = tensors[step.tensor].box;
  return id ? byId(id) : null;
}

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function arrayPanel(kind, title, shape, { rows = [], note = "" }) {
  const row = (entries) => element("tr", "", ...entries.map((entry) => element("td", "", entry)));
  return element(
    "section",
    kind,
    element("h2", "", title, " ", element("span", "note", shape)),
    element("div", "entries", element("table", "", ...rows.map(row))),
    element("p", "note", note),
  );
}

function valuePanel(index) {
  const { name, shape, value } = tensors[index];
  return arrayPanel("value", name, shape, value);
}

function gradientPanel(index) {
  const { gradientName, shape, gradient } = tensors[index];
  return gradient ? [arrayPanel("gradient", gradientName, shape, gradient)] : [];
}

function describe(step, isBackward) {
  const [pass, number, count] = isBackward
    ? ["Backward", position - forward.length + 1, backward.length]
    : ["Forward", position + 1, forward.length];
  byId("progress").textContent = `${pass} ${number} of ${count}`;
  byId("equations").replaceChildren(...step.equations.map((line) => element("p", "", line)));
  byId("remark").textContent = position >= forward.length - 1 ? remark : "";

  const { source } = tensors[step.users?.[0] ?? step.tensor];
  byId("source").hidden = !source;
  byId("place").textContent = source?.place ?? "";
  byId("code").textContent = source?.code ?? "";

  const [own, ownGradient] = [valuePanel(step.tensor), gradientPanel(step.tensor)];
  const panels = isBackward
    ? [...ownGradient, ...step.users.flatMap(gradientPanel), own, ...step.values.map(valuePanel)]
    : [own, ...step.values.map(valuePanel)];
  byId("arrays").replaceChildren(...panels);
}

function highlight(box) {
  for (const [other, [first]] of stepsOfBox) {
    other.classList.toggle("later", first > position && first < forward.length);
    other.classList.toggle("current", other === box);
  }
  halo.setAttribute("visibility", box ? "visible" : "hidden");
  if (!box) return;
  const outline = camera.boxAround(box, 6);
  for (const [name, value] of Object.entries(outline)) halo.setAttribute(name, value);
  camera.reveal(outline);
}

function go(index) {
  position = Math.min(Math.max(index, 0), steps.length - 1);
  const isBackward = position >= forward.length;
  document.body.classList.toggle("backward", isBackward);
  byId("position").value = position;
  byId("previous").disabled = position === 0;
  byId("next").disabled = position === steps.length - 1;
  describe(steps[position], isBackward);
  highlight(boxOf(steps[position]));
}

// A click goes to a box's step in this pass. Further clicks go through its other steps.
function stepFor(indices) {
  const isForward = (index) => index < forward.length;
  const wanted = indices.includes(position)
    ? (index) => index > position
    : (index) => isForward(index) === isForward(position);
  return indices.find(wanted) ?? indices[0];
}

const actions = {
  previous: () => go(position - 1),
  next: () => go(position + 1),
  "to-backward": () => go(forward.length),
  "zoom-in": () => camera.zoom(1.3),
  "zoom-out": () => camera.zoom(1 / 1.3),
  fit: () => camera.fit(),
};
const keys = {
  ArrowLeft: actions.previous,
  ArrowRight: actions.next,
  Home: () => go(0),
  End: () => go(steps.length - 1),
  b: actions["to-backward"],
  B: actions["to-backward"],
  "+": actions["zoom-in"],
  "=": actions["zoom-in"],
  "-": actions["zoom-out"],
  0: actions.fit,
};

for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", action);
byId("position").addEventListener("input", (event) => go(event.target.valueAsNumber));
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
});
byId("picture").addEventListener("click", (event) => {
  let box = event.target;
  while (box && !stepsOfBox.has(box)) box = box.parentElement;
  if (!box || camera.dragged) return;
  go(stepFor(stepsOfBox.get(box)));
});

byId("position").max = steps.length - 1;
byId("to-backward").disabled = backward.length === 0;
go(0);
