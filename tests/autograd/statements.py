"""The statements that random programs are made of, as templates of plain NumPy.

Each {field} is filled by the method of that name in programs.py. `a` is the main operand, `b` and
`c` broadcast with it, and `other` is any variable. Arguments are kept inside each function's domain
for all inputs, so that a program can be run on fresh ones.
"""

_TOTAL = "sin cos tanh arctan arcsinh abs fabs square negative positive sinc deg2rad rad2deg"
_OF_SMALL = "exp exp2 expm1 sinh cosh tan arcsin arccos arctanh log1p"
_OF_POSITIVE = "log log2 log10 sqrt cbrt reciprocal arccosh"
_STEPS = "sign floor ceil rint trunc round"
_BINARY = "add subtract multiply maximum minimum fmax fmin logaddexp logaddexp2 copysign"

ELEMENTWISE = [
    *[f"np.{name}({{a}})" for name in _TOTAL.split()],
    *[f"np.{name}(0.8 * np.sin({{a}}))" for name in _OF_SMALL.split()],
    *[f"np.{name}(1.5 + {{a}} ** 2)" for name in _OF_POSITIVE.split()],
    *[f"np.{name}({{a}} + 0.123) * {{b}}" for name in _STEPS.split()],
    "np.clip({a}, -0.45, 0.65)",
    "{a}.clip(None, {b})",
    "np.clip({a}, {b}, {c})",
    "np.nan_to_num({a})",
    "{a} ** {count}",
    "1 / (1 + np.exp(-{a}))",
    "np.log(1 / (1 + np.exp(np.sin({a}))))",
]

BINARY = [
    *[f"np.{name}({{a}}, {{b}})" for name in _BINARY.split()],
    "{a} + {b}",
    "{b} - {a}",
    "{b} * {a}",
    "{a} * {b} + {c}",
    "{b} / (1 + {a} ** 2)",
    "(1.5 + np.sin({a})) ** np.cos({b})",
    "{a} % (2.1 + np.sin({b}))",
    "np.hypot({a}, 1.5 + np.sin({b}))",
    "np.arctan2({a}, 1.5 + np.sin({b}))",
    "np.where({a} > 0.123, {b}, {c})",
    "({a} <= 0.123) * {b}",
]

REDUCTIONS = [
    *[
        form.replace("NAME", name)
        for name in ["sum", "mean", "prod", "max", "min", "var", "std"]
        for form in ["np.NAME({a}, axis={axes}, keepdims={flag})", "{a}.NAME({axes})"]
    ],
    "np.var({a}, axis={axes}, ddof=1)",
    "np.std({a}, axis={axes}, ddof=1)",
    "np.average({a}, axis={axes})",
    "np.average({a}, axis={axis}, weights=2 + np.sin({same}))",
    "np.cumsum({a}, axis={axis_or_none})",
    "np.cumprod({a}, axis={axis_or_none})",
    "np.diff({a}, n={count}, axis={axis})",
    "np.sort({a}, axis={axis_or_none})",
    "np.linalg.norm({a}, axis={axes}, keepdims={flag})",
    "np.linalg.norm({a}, {order}, axis={axis})",
]

PRODUCTS = [
    "{a} @ {other}",
    "{a} @ {right}",
    "{a} @ np.swapaxes({same}, -1, -2)",
    "np.dot({a}, {other})",
    "{a}.dot({right})",
    "np.inner({a}, {b})",
    "np.outer({a}, {other})",
    "np.kron({a}, {other})",
    "np.tensordot({a}, {other}, {count})",
    "np.tensordot({a}, {same}, ([{axis}], [{axis}]))",
    "np.einsum('...i,...i->...', {a}, {b})",
    "np.einsum('i...,j...->...ji', {a}, {same})",
    "np.einsum('ij,kj,k', {a}, {same}, {a}[:, 0])",
    "np.einsum('ii...->i...', {a}[:{shortest}, :{shortest}])",
    "np.einsum('iji', {a}[:{shortest}, :, :{shortest}])",
    "np.einsum('...ij->j...', {a})",
    "np.trace({a}, {offset})",
    "np.diag({a}, {offset})",
    "np.diagonal({a}, {offset}, {axis}, {second_axis})",
    "np.tril({a}, {offset})",
    "np.triu({a}, {offset})",
]

LINEAR_ALGEBRA = [
    "np.linalg.solve({invertible}, {other})",
    "np.linalg.solve({invertible}, {a})",
    "np.linalg.inv({invertible})",
    "np.linalg.det({invertible})",
    "np.linalg.det({a})",
    "np.linalg.slogdet({invertible})[1]",
    "np.linalg.cholesky({invertible})",
]

SHAPES = [
    "{a}.reshape({new_shape})",
    "np.reshape({a}, {new_shape}, order='F')",
    "{a}.ravel()",
    "{a}.flatten()",
    "{a}.T",
    "np.transpose({a}, {permutation})",
    "np.swapaxes({a}, {axis}, {second_axis})",
    "np.moveaxis({a}, {axis}, {second_axis})",
    "np.expand_dims({a}, {axis})",
    "np.squeeze({a})",
    "np.atleast_2d({a})",
    "np.broadcast_to({a}, (2, *{a}.shape))",
    "np.flip({a}, {axes})",
    "np.copy({a})",
    "{a}.copy()",
    "{a}.astype(np.float64)",
    "np.zeros_like({a})",
    "np.ones_like({a})",
    "np.full_like({a}, 0.7)",
]

JOINING = [
    "np.concatenate([{a}, {same}, {a}], axis={axis_or_none})",
    "np.concatenate([{a}, {other}], axis={axis})",
    "np.stack([{a}, {same}], axis={axis})",
    *[f"np.{name}([{{a}}, {{same}}])" for name in ["hstack", "vstack", "dstack", "column_stack"]],
    "np.split({a}, [1], axis={axis})[{flag}]",
    "np.array_split({a}, 2, axis={axis})[{flag}]",
    "np.tile({a}, {count})",
    "np.tile({a}, (2, 1))",
    "np.repeat({a}, {count}, axis={axis_or_none})",
    "np.repeat({a}, np.arange({a}.shape[{axis}]), axis={axis})",
    "np.roll({a}, {offset}, axis={axis_or_none})",
    "np.pad({a}, ({count}, 1), mode={pad_mode})",
    "np.pad({a}, 1, constant_values=0.7)",
]

INDEXING = [
    "{a}[{basic}]",
    "{a}[{basic}][..., ::-1]",
    "{a}[{fancy}]",
    "np.take({a}, [0, -1, 0], axis={axis_or_none})",
    "np.take_along_axis({a}, np.argsort({same}, axis={axis}, kind='stable'), {axis})",
    "np.lib.stride_tricks.sliding_window_view({a}, 2, axis={axis})",
]

WRITES = [
    "{a} += {b}",
    "{a} -= {b}",
    "{a} *= {b}",
    "{a} /= 1 + {b} ** 2",
    "{a} **= 2",
    "{a}[{basic}] = {other}",
    "{a}[{basic}] = {same}[{basic}]",
    "{a}[{basic}] *= {b}",
    "{a}[{fancy}] = {same}[{fancy}] * {number}",
    "{a}[{fancy}] += {other}",
    "{a}[{a} < 0.123] = 0",
    "{a}.T[0] = {number}",
    "{a}.reshape(-1)[::2] *= np.sum({other})",
    "{a}[{basic}][..., -1] += np.mean({other})",
]

# The shape of an intermediate depends on the values.
VALUE_SHAPED = [
    "{a}[{a} > 0.123].sum()",
    "np.sum(np.sin({a}[np.nonzero({same} < 0.123)]))",
    "{a}[{same} > 0.123] *= {number}",
]

FAMILIES = {
    "elementwise": ELEMENTWISE,
    "binary": BINARY,
    "reductions": REDUCTIONS,
    "products": PRODUCTS,
    "linear algebra": LINEAR_ALGEBRA,
    "shapes": SHAPES,
    "joining": JOINING,
    "indexing": INDEXING,
    "writes": WRITES,
    "value-shaped": VALUE_SHAPED,
}
