"""How JAX's primitives, and numbers, are written in Python. A template has {0}, {1}, … for the operands."""

import base64
import inspect
import math
import zlib
from typing import Any

import numpy as np
from jax import lax

from gamedsl.compiler.trace import Equation
from gamedsl.errors import GameError

LISTED_ENTRIES = 400  # a larger array is packed

_OPERATORS = {"add": "+", "add_any": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "pow": "**"}
_OPERATORS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_FUNCTIONS = ("abs", "sign", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh")
_FIXED = {
    **{name: f"({{0}} {sign} {{1}})" for name, sign in _OPERATORS.items()},
    **{name: f"jnp.{name}({{0}})" for name in _FUNCTIONS},
    **{f"reduce_{name}": f"jnp.{name}({{0}}, axis=<axes>)" for name in ("sum", "prod", "max", "min")},
    **{name: f"jnp.{name}({{0}}, axis=<axes>[0]).astype(<index_dtype>)" for name in ("argmax", "argmin")},
    **dict.fromkeys(("copy", "name"), "{0}"),
    "device_put": "[<all>]",
    "neg": "(-{0})",
    "not": "(~{0})",
    "square": "({0} ** 2)",
    "one_minus_square": "((1 + {0}) * (1 - {0}))",
    "integer_pow": "({0} ** <y>)",
    "max": "jnp.maximum({0}, {1})",
    "min": "jnp.minimum({0}, {1})",
    "logistic": "jax.nn.sigmoid({0})",
    "inverse": "jnp.linalg.inv({0})",
    "determinant": "jnp.linalg.det({0})",
    "reduce_and": "jnp.all({0}, axis=<axes>)",
    "reduce_or": "jnp.any({0}, axis=<axes>)",
    "transpose": "jnp.transpose({0}, <permutation>)",
    "squeeze": "jnp.squeeze({0}, <dimensions>)",
    "concatenate": "jnp.concatenate([<all>], <dimension>)",
    "stack": "jnp.stack([<all>], <axis>)",
    "sort": "lax.sort([<all>], <dimension>, <is_stable>, <num_keys>)",
    "dynamic_slice": "lax.dynamic_slice({0}, [<all>][1:], <slice_sizes>)",
    "dynamic_update_slice": "lax.dynamic_update_slice({0}, {1}, [<all>][2:])",
    "iota": "lax.broadcasted_iota(<dtype>, <shape>, <dimension>)",
    "empty": "jnp.zeros(<shape>, <dtype>)",
    "platform_index": "(len(<platforms>) - 1)",
    "threefry2x32": "threefry([<all>])",
}


def template(eqn: Equation) -> str:
    name, params = eqn.primitive.name, eqn.params
    text = _idiom(eqn) or _FIXED.get(name) or _lax_call(eqn)
    for key, value in params.items():
        text = text.replace(f"<{key}>", _setting(value)) if f"<{key}>" in text else text
    return text.replace("<all>", ", ".join(f"{{{k}}}" for k in range(len(eqn.invars))))


def _idiom(eqn: Equation) -> str | None:
    """The way that a person would write the common cases of a general primitive."""
    params, given, result = eqn.params, [var.aval for var in eqn.invars], eqn.outvars[0].aval
    match eqn.primitive.name:
        case "div" if result.dtype.kind == "f":
            return "({0} / {1})"
        case "select_n" if given[0].dtype == bool:
            return "jnp.where({0}, {2}, {1})"
        case "convert_element_type":
            return "{0}" if given[0].dtype == result.dtype else "jnp.asarray({0}, <new_dtype>)"
        case "reshape" if params["dimensions"] is None:
            return "jnp.reshape({0}, <new_sizes>)"
        case "broadcast_in_dim" if not given[0].ndim:
            return "jnp.full(<shape>, {0})"
        case "broadcast_in_dim" if given[0].size == result.size:
            return "jnp.reshape({0}, <shape>)"
        case "broadcast_in_dim" if tuple(params["broadcast_dimensions"]) == tuple(range(result.ndim)[-given[0].ndim :]):
            return "jnp.broadcast_to({0}, <shape>)"
        case "transpose" if tuple(params["permutation"]) == (1, 0):
            return "{0}.T"
        case "reduce_sum" if not result.ndim:
            return "jnp.sum({0})"
        case "slice" if result.ndim and all(stride == 1 for stride in params["strides"] or ()):
            ends = zip(params["start_indices"], params["limit_indices"], given[0].shape, strict=True)
            parts = [":" if b - a == size > 1 else f"{a}:{b}" for a, b, size in ends]
            return f"{{0}}[{', '.join(parts).removesuffix(', :')}]"
        case "dot_general" if given[1].ndim <= 2 and params["dimension_numbers"] == (
            ((given[0].ndim - 1,), (0,)),
            ((), ()),
        ):
            return "({0} @ {1})"
    return None


def _lax_call(eqn: Equation) -> str:
    """Most primitives have a function of their name, with their parameters for keywords."""
    name = eqn.primitive.name.replace("-", "_")
    for prefix, module in ("lax", lax), ("lax.linalg", lax.linalg):
        if function := getattr(module, name, None):
            accepted = inspect.signature(function).parameters.keys() - {
                "accuracy",
                "precision",
                "preferred_element_type",
            }
            keywords = [
                f", {key}=<{key}>" for key, value in eqn.params.items() if key in accepted and value is not None
            ]
            return f"{prefix}.{name}(<all>{''.join(keywords)})"
    raise GameError(
        f"this rule uses JAX's `{name}`, which cannot be written out", remedy="Use `game.rule` from Python."
    )


def _setting(value: Any) -> str:
    if isinstance(value, lax.GatherScatterMode | lax.RoundingMethod):
        return f"lax.{type(value).__name__}.{value.name}"
    if isinstance(value, np.dtype):
        return repr(value.name)
    if isinstance(value, tuple | list):
        kind = f"lax.{type(value).__name__}" if hasattr(value, "_fields") else ""
        return f"{kind}({''.join(f'{_setting(item)}, ' for item in value)})"
    return repr(value) if value is None or isinstance(value, str) else number(np.asarray(value).item())


def number(value: float) -> str:
    text = repr(value) if math.isfinite(value) else repr(value).replace("inf", "jnp.inf").replace("nan", "jnp.nan")
    return f"({text})" if text.startswith("-") else text


def array(value: Any) -> str:
    """An expression with exactly this value."""
    value = np.asarray(value)
    plain = value.dtype in (np.float64, np.int64, np.bool_)
    if not value.ndim:
        return number(value.item()) if plain else f"jnp.{value.dtype}({number(value.item())})"
    if not value.size or (value.size > 3 and (value == value.flat[0]).all()):
        return f"jnp.full({value.shape}, {array(value.flat[0] if value.size else value.dtype.type(0))})"
    if (
        value.ndim == 1
        and value.size > 5
        and value.dtype.kind != "b"
        and (value == value[0] + np.arange(value.size)).all()
    ):
        return f"({array(value[0])} + jnp.arange({value.size}, dtype={value.dtype.name!r}))"
    if value.ndim == 2 and np.count_nonzero(value) == len(value) == value.shape[1] and (value.diagonal() == 1).all():
        return f"jnp.eye({len(value)}, dtype={value.dtype.name!r})"
    if value.size <= LISTED_ENTRIES:
        return f"jnp.array({_listed(value.tolist())}{'' if plain else f', {value.dtype.name!r}'})"
    little = value.astype(value.dtype.newbyteorder("<"))
    packed = base64.b64encode(zlib.compress(little.tobytes(), 1)).decode()
    return f"unpack({little.dtype.str!r}, {value.shape}, {packed!r})"


def _listed(value: Any) -> str:
    return f"[{', '.join(map(_listed, value))}]" if isinstance(value, list) else number(value)


UNPACK = '''def unpack(dtype, shape, text):
    """An array too large to list."""
    import base64
    import zlib

    return jnp.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape)'''

THREEFRY = '''def threefry(words):
    """Two random words, from two words of a key and two of a count."""
    from jax.extend.random import threefry2x32_p

    return threefry2x32_p.bind(*jnp.broadcast_arrays(*words))'''

HELPERS = {"unpack": UNPACK, "threefry": THREEFRY}  # a module has those that it calls
