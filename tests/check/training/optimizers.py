"""Update rules as people write them, and a model that takes one as text, so that it has source."""

import io
import linecache
import textwrap

_PROGRAM = """\
import numpy as np
class Net:
    def __init__(self):
        rng = np.random.default_rng(0)
        self.x, self.y = rng.normal(size=(7, 3)), rng.normal(size=(7, 2))
        self.W = [rng.normal(size=(3, 4)), rng.normal(size=(4, 2))]
        self.m, self.v, self.u = ([{start} for w in self.W] for _ in range(3))
        self.t = 0
    def loss(self):
        return 0.5 * np.sum((np.tanh(self.x @ self.W[0]) @ self.W[1] - self.y) ** 2)
    def step(self):
        W, m, v, u, lr, b1, b2, eps = self.W, self.m, self.v, self.u, 0.03, 0.9, 0.99, 1e-8
        h = np.tanh(self.x @ W[0])
        error = h @ W[1] - self.y
        grads = [self.x.T @ (error @ W[1].T * (1 - h**2)), h.T @ error]
        self.t += 1
        t = self.t
        for i, g in enumerate(grads):
{rule}
    def fit(self):
        for _ in range(100):
            print(self.loss())
            self.step()
"""
LR = 0.03


def network(rule, start="np.zeros_like(w)"):
    """Statements are parted by `;`. Gives the network, and the line of one that ends in #."""
    lines = textwrap.indent(rule.replace("; ", "\n"), " " * 12)
    text = _PROGRAM.format(rule=lines, start=start)
    name, scope = f"rule{abs(hash(text))}.py", {"__name__": "rules"}
    linecache.cache[name] = len(text), None, list(io.StringIO(text)), name
    exec(compile(text, name, "exec"), scope)
    marked = [i for i, line in enumerate(text.splitlines(), 1) if line.endswith("#")]
    return scope["Net"](), marked[0] if marked else None


M, V = "m[i] = b1 * m[i] + (1 - b1) * g", "v[i] = b2 * v[i] + (1 - b2) * g**2"
HATS = "mh = m[i] / (1 - b1**t); vh = v[i] / (1 - b2**t)"
STEP = "W[i] -= lr * mh / (np.sqrt(vh) + eps)"
ADAM = f"{M}; {V}; {HATS}; {STEP}"
ROOTED = "W[i] -= lr * g / (np.sqrt(v[i]) + eps)"
PLAIN, HEAVY = "W[i] -= lr * g", "m[i] = b1 * m[i] + g; W[i] -= lr * m[i]"
EACH = "for j in range(len(g)):;  for k in range(len(g[j])):;   "
NORM = "n = np.linalg.norm(g)"

# The rule, and words that its report must have.
RIGHT = {
    "classical": (HEAVY, "at rate 0.03, with momentum 0.9"),
    "average": (f"{M}; W[i] -= lr * m[i]", "at rate 0.03, with momentum 0.9"),
    "literal average": ("m[i] = 0.9 * m[i] + 0.1 * g; W[i] -= lr * m[i]", "at rate 0.03, with"),
    "corrected average": (f"{M}; W[i] -= lr * m[i] / (1 - b1**t)", "0.03, with momentum 0.9"),
    "rate inside": ("m[i] = b1 * m[i] - lr * g; W[i] += m[i]", "0.03, with momentum 0.9"),
    "in place": ("m[i] *= b1; m[i] -= lr * g; W[i] += m[i]", "0.03, with momentum 0.9"),
    "last gradient": ("W[i] -= lr * g + 0.01 * m[i]; m[i] = g", "of the last gradient"),
    "Nesterov": ("m[i] = b1 * m[i] + g; W[i] -= lr * (g + b1 * m[i])", "0.03, with Nesterov"),
    "Nesterov by Bengio": (
        "old = m[i]; m[i] = b1 * m[i] - lr * g; W[i] += -b1 * old + (1 + b1) * m[i]",
        "0.03, with Nesterov momentum 0.9",
    ),
    "previous weights": (
        "move = W[i] - m[i] if t > 1 else 0; m[i] = W[i].copy(); W[i] = W[i] - lr * g + b1 * move",
        "0.03, with momentum 0.9",
    ),
    "AdaGrad": (f"v[i] += g * g; {ROOTED}", "at rate 0.03, by AdaGrad"),
    "RMSprop": (f"{V}; {ROOTED}", "at rate 0.03, by RMSprop (decay 0.99)"),
    "centred": (
        f"m[i] = b2 * m[i] + (1 - b2) * g; {V}; W[i] -= lr * g / np.sqrt(v[i] - m[i]**2 + eps)",
        "at rate 0.03, by centred RMSprop",
    ),
    "RMSprop with momentum": (
        f"{V}; m[i] = b1 * m[i] + g / (v[i]**0.5 + eps); W[i] -= lr * m[i]",
        "at rate 0.03, by RMSprop (decay 0.99) with momentum 0.9",
    ),
    "Adam": (ADAM, "at rate 0.03, by Adam (β₁ 0.9, β₂ 0.99)"),
    "uncorrected": (f"{M}; {V}; mh, vh = m[i], v[i]; {STEP}", "not corrected"),
    "folded": (
        "m[i] += (1 - b1) * (g - m[i]); v[i] += (1 - b2) * (g**2 - v[i]); "
        "a = lr * np.sqrt(1 - b2**t) / (1 - b1**t); W[i] -= a * m[i] / (np.sqrt(v[i]) + eps)",
        "at rate 0.03, by Adam",
    ),
    "large AdamW": (f"{M}; {V}; {HATS}; {STEP} + lr * 0.5 * W[i]", "at rate 0.03, by Adam"),
    "sign": ("W[i] -= lr * g / np.sqrt(g * g + eps)", "at rate 0.03, by the gradient's sign"),
    "AdamW": (f"W[i] *= 1 - lr * 0.01; {ADAM}", "Weight decay"),
    "Adam with L2": (f"g = g + 0.01 * W[i]; {ADAM}", "Weight decay"),
    "Nadam": (
        f"{M}; {V}; {HATS}; mh = b1 * mh + (1 - b1) * g / (1 - b1**t); {STEP}",
        "at rate 0.03, by Nadam",
    ),
    "AMSGrad": (
        f"{M}; {V}; u[i] = np.maximum(u[i], v[i]); mh, vh = m[i], u[i]; {STEP}",
        "at rate 0.03, by AMSGrad",
    ),
    "Adamax": (
        f"{M}; v[i] = np.maximum(b2 * v[i], abs(g) + eps); W[i] -= lr / (1 - b1**t) * m[i] / v[i]",
        "at rate 0.03, by Adamax",
    ),
    "Adadelta": (
        f"{V}; d = np.sqrt(u[i] + 1e-6) / np.sqrt(v[i] + 1e-6) * g; "
        "u[i] = b2 * u[i] + (1 - b2) * d**2; W[i] -= lr * d",
        "by Adadelta",
    ),
    "step decay": ("W[i] -= lr * 0.5 ** (t // 2) * g", "a rate that changes"),
    "exponential": ("m[i] = b1 * m[i] - lr * 0.9**t * g; W[i] += m[i]", "with momentum 0.9"),
    "1/t": (f"lr = 0.03 / (1 + 0.5 * t); {HEAVY}", "with momentum 0.9"),
    "cosine": (
        f"lr = 0.001 + (0.03 - 0.001) * (1 + np.cos(t / 9)) / 2; {ADAM}",
        "rate that changes",
    ),
    "warm-up": (f"lr = 0.03 * min(1, t / 50); {PLAIN}", "a rate that changes"),
    "own rates": (f"lr = [0.03, 0.01][i]; {HEAVY}", "rates of their own"),
    "L2": ("W[i] -= lr * (g + 0.01 * W[i])", "Weight decay of 0.01"),
    "shrinking": ("W[i] = (1 - lr * 0.01) * W[i] - lr * g", "Weight decay of 0.01"),
    "decay afterwards": (f"{HEAVY}; W[i] -= lr * 0.01 * W[i]", "Weight decay"),
    "L1": (f"g += 0.01 * np.sign(W[i]); {HEAVY}", "An L1 penalty of 0.01"),
    "np.clip": (f"np.clip(g, -1, 1, out=g); {ADAM}", "clipped on line 19"),
    "masks": (f"g[g > 1] = 1; g[g < -1] = -1; {PLAIN}", "clipped on line 19"),
    "np.where": (f"g = np.where(abs(g) > 1, np.sign(g), g); {PLAIN}", "clipped on line 19"),
    "if": (
        f"{EACH}d = g[j, k];   if d > 1: d = 1;   elif d < -1: d = -1;   W[i][j, k] -= lr * d",
        "clipped on line 22",
    ),
    "norm": (f"{NORM}; if n > 2: g = g * 2 / n; {HEAVY}", "length is limited"),
    "global norm": (
        f"n = np.sqrt(sum(np.sum(x**2) for x in grads)); g = g * min(1, 2 / (n + 1e-6)); {ADAM}",
        "length is limited",
    ),
    "max-norm": (
        f"{HEAVY}; n = np.linalg.norm(W[i], axis=0); W[i] *= np.minimum(1, 0.5 / n)",
        "limited on line 22",
    ),
    "momentum by entries": (
        f"{EACH}m[i][j, k] = b1 * m[i][j, k] + g[j, k];   W[i][j, k] -= lr * m[i][j, k]",
        "0.03, with momentum 0.9",
    ),
    "AdaGrad by entries": (
        f"{EACH}v[i][j, k] += g[j, k] ** 2;   "
        "W[i][j, k] -= lr * g[j, k] / (v[i][j, k] ** 0.5 + eps)",
        "by AdaGrad",
    ),
}

# The rule with its slip marked, and words that the finding must have.
SLIPS = {
    "momentum's sign": ("m[i] = g - b1 * m[i] #; W[i] -= lr * m[i]", "wrong sign"),
    "sign in the update": ("W[i] -= lr * g - b1 * m[i] #; m[i] = lr * g", "wrong sign"),
    "never reset": ("m[i] += g #; W[i] -= lr * m[i]", "never reset"),
    "never reset under Adam": (f"u[i] += g #; g = u[i]; {ADAM}", "never reset"),
    "momentum grows": ("m[i] += b1 * m[i] - lr * g #; W[i] += m[i]", "by 1.9"),
    "velocity uphill": ("m[i] = b1 * m[i] - lr * g; W[i] -= m[i] #", "goes up"),
    "velocity not kept": ("new = b1 * m[i] + g #; W[i] -= lr * new", "remembers nothing"),
    "alias": (
        "old = m[i]; m[i] *= b1; m[i] -= lr * g; W[i] += -b1 * old + (1 + b1) * m[i] #",
        "one array",
    ),
    "no square": (f"v[i] = b2 * v[i] + (1 - b2) * g #; {ROOTED}", "root of a negative"),
    "Adam with no square": (
        f"{M}; v[i] = b2 * v[i] + (1 - b2) * g #; {HATS}; {STEP}",
        "root of a negative",
    ),
    "sizes for squares": (
        f"{M}; v[i] = b2 * v[i] + (1 - b2) * abs(g) #; W[i] -= lr * m[i] / (np.sqrt(v[i]) - eps)",
        "the longer the step",
    ),
    "the other average": (
        f"{M}; v[i] = b2 * m[i] + (1 - b2) * g**2 #; {HATS}; {STEP}",
        "root of a negative",
    ),
    "averages swapped": (f"{M}; {V}; W[i] -= lr * v[i] / (np.sqrt(m[i]) + eps) #", "negative"),
    "no root": (f"{V}; W[i] -= lr * g / (v[i] + eps) #", "the shorter the step"),
    "times the root": (f"{V}; W[i] -= lr * g * np.sqrt(v[i]) #", "the longer the step"),
    "no sum": (f"v[i] = g**2 #; {ROOTED}", "earlier steps"),
    "squares grow": (f"v[i] += b2 * v[i] + (1 - b2) * g**2 #; {ROOTED}", "by 1.99"),
    "epsilon outside": (f"{V}; W[i] -= lr * g / np.sqrt(v[i]) + eps #", "epsilon"),
    "Adam uphill": (f"{M}; {V}; {HATS}; {STEP.replace('-=', '+=')} #", "goes up"),
    "other share": (f"{M}; v[i] = b2 * v[i] + (1 - b1) * g**2 #; {HATS}; {STEP}", "take 0.01"),
    "other correction": (
        f"{M}; {V}; mh = m[i] / (1 - b1**t); vh = v[i] / (1 - b1**t) #; {STEP}",
        "must divide the average of the gradients",
    ),
    "times the correction": (
        f"{M}; {V}; mh = m[i] * (1 - b1**t) #; vh = v[i] / (1 - b2**t); {STEP}",
        "must divide",
    ),
    "correction kept": (
        f"{M}; {V}; m[i] /= 1 - b1**t #; mh, vh = m[i], v[i] / (1 - b2**t); {STEP}",
        "it grows",
    ),
    "wrong correction kept": (
        f"{M}; {V}; m[i] /= 1 + b1**t #; mh, vh = m[i], v[i] / (1 - b2**t); {STEP}",
        "1 − βᵗ",
    ),
    "the rate's power": (f"{M}; {V}; mh, vh = m[i] / (1 - lr**t), v[i] #; {STEP}", "1 − βᵗ"),
    "brackets": (f"{M}; {V}; mh = m[i] / (1 - b1)**t #; vh = v[i] / (1 - b2**t); {STEP}", "1 − βᵗ"),
    "no power": (f"{M}; {V}; mh, vh = m[i] / (1 - b1), v[i] / (1 - b2) #; {STEP}", "1 − βᵗ"),
    "count from 0": (f"k = t - 1; {M}; {V}; {HATS.replace('**t)', '**k) #')}; {STEP}", "at 0"),
    "count stands": (f"{M}; {V}; {HATS.replace('**t)', '**1) #')}; {STEP}", "never changes"),
    "decay's sign": (f"g = g - 0.01 * W[i] #; {HEAVY}", "must subtract"),
    "AdamW's sign": (f"{ADAM}; W[i] += lr * 0.01 * W[i] #", "weight decay must"),
    "weights grow": (f"{PLAIN}; W[i] *= 1 + lr * 0.01 #", "Decay shrinks"),
    "constant added": (f"g = g + 1 #; {PLAIN}", "nothing else may be added"),
    "clip at zero": (f"g = np.clip(g, 0, 1) #; {HEAVY}", "every entry"),
    "clip upside down": (f"{NORM}; if n > 0.1: g = g * n / 0.1 #; {PLAIN}", "longer"),
}
