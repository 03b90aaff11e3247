"""The learning rules. Each gives the direction v of the step x⁺ = x − Γv, from the derivatives at a point.

`rates` is Γ entry by entry. An `alpha` is likewise one number for each entry: the rate, unless the call gives it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.dynamics.best_reply import best_reply
from gamedsl.dynamics.calculus import Point
from gamedsl.dynamics.conjectures import Conjectures, everyone_implicit
from gamedsl.dynamics.reactions import leading_field
from gamedsl.dynamics.systems import inverse
from gamedsl.model.evaluate import Array
from gamedsl.model.game import Model

THE_RATE = math.nan
PLAYERS_WRITTEN_OUT = 8


@dataclass(frozen=True)
class Rule:
    """`direction(point, rates, **arguments)` gives v. A rule with a memory takes it third, and returns it beside v."""

    direction: Callable[..., Any]
    defaults: Mapping[str, float | None] = field(default_factory=dict)  # None: the argument must be given
    memory: Callable[[Model], Any] | None = None
    uses_rate: bool = False  # v depends on the rates whatever its arguments are
    mixes: bool = False  # v mixes the entries of g, so it is given only the part of g that no bound absorbs
    jumps: bool = False  # x⁺ = x − v, with no rate


def simgrad(point: Point, rates: Array) -> Array:
    """g."""
    return point.g


def altgrad(point: Point, rates: Array) -> Array:
    """g, with the players stepping in turn."""
    owners, project = point.model.owners, point.landscape.coordinates.project

    def turn(player: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        x, v = carry
        g = point.moved(x).g
        return jnp.where(owners == player, project(x - rates * g, point.params), x), jnp.where(owners == player, g, v)

    count = point.model.player_count
    return jax.lax.fori_loop(0, count, turn, (point.x, point.x), unroll=count <= PLAYERS_WRITTEN_OUT)[1]


def implicit(point: Point, rates: Array, eta: Array) -> Array:
    """g_i − Σ_j (D_ji f_j)ᵀ (D_jj f_j + ηI)⁻¹ D_j f_i (Chasnov, Fiez and Ratliff 2019)."""
    return Conjectures(point, statements=everyone_implicit(point.model), eta=eta).field


def lola(point: Point, rates: Array, alpha: Array) -> Array:
    """g − αχ (Foerster et al. 2018)."""
    return point.g - _shaped(point, alpha)


def lookahead(point: Point, rates: Array, alpha: Array) -> Array:
    """v₀ = g − α J_o g (Zhang and Lesser 2010)."""
    return point.g - point.Jo(alpha * point.g)


def taylor_lola(point: Point, rates: Array, alpha: Array) -> Array:
    """v₀ − αχ (Letcher et al. 2019)."""
    return lookahead(point, rates, alpha) - _shaped(point, alpha)


def exact_lola(point: Point, rates: Array, alpha: Array) -> Array:
    """d/dx_i f_i(x_i, x_−i − α g_−i(x)) (Foerster et al. 2018, without the Taylor expansion)."""
    ahead = point.x - alpha * point.g
    direct = jax.grad(lambda own: point.foreseen_costs(own, ahead).sum())(point.x)
    return direct - point.shaping(lambda effect: alpha * effect, ahead)


def sos(point: Point, rates: Array, alpha: Array, a: Array, b: Array) -> Array:
    """v₀ − pαχ, with as much shaping p as keeps v aligned with v₀, and none at a fixed point (Letcher et al. 2019)."""
    plain, shaping = lookahead(point, rates, alpha), _shaped(point, alpha)
    against, squared = shaping @ plain, point.g @ point.g
    aligned = jnp.where(against > 0, jnp.minimum(1, a * (plain @ plain) / jnp.where(against > 0, against, 1)), 1)
    return plain - jnp.minimum(aligned, jnp.where(squared < b * b, squared, 1)) * shaping


def sga(point: Point, rates: Array, alpha: Array) -> Array:
    """g + λαAᵀg, with A = (J − Jᵀ)/2 and λ = sign(⟨g, Jᵀg⟩⟨Aᵀg, Jᵀg⟩/d + 0.1) (Balduzzi et al. 2018)."""
    g = point.g
    descent = point.Jt(g)
    adjustment = (descent - point.J(g)) / 2
    return g + jnp.sign((g @ descent) * (adjustment @ descent) / len(g) + 0.1) * alpha * adjustment


def consensus(point: Point, rates: Array, alpha: Array) -> Array:
    """g + αJᵀg (Mescheder, Nowozin and Geiger 2017)."""
    return point.g + alpha * point.Jt(point.g)


def cgd(point: Point, rates: Array, alpha: Array) -> Array:
    """(I + J_o α)⁻¹ g (Schäfer and Anandkumar 2019)."""
    return inverse(lambda u: u + point.Jo(alpha * u), point.model.size)(point.g)


def extragradient(point: Point, rates: Array) -> Array:
    """g(x − Γg), with the inner step projected (Korpelevich 1976)."""
    return point.moved(point.landscape.coordinates.project(point.x - rates * point.g, point.params)).g


def optimistic(point: Point, rates: Array, memory: tuple[Array, Array]) -> tuple[Array, Any]:
    """2g_k − g_{k−1}, after a plain first step (Popov 1980; Daskalakis et al. 2018)."""
    previous, started = memory
    return point.g + started * (point.g - previous), (point.g, jnp.ones_like(started))


def momentum(point: Point, rates: Array, memory: tuple[Array, Array], beta: Array, phase: Array) -> tuple[Array, Any]:
    """Re m⁺, where m⁺ = βe^{i·phase} m + g (Polyak 1964; Gidel et al. 2019; Lorraine et al. 2022)."""
    (real, imaginary), cosine, sine = memory, beta * jnp.cos(phase), beta * jnp.sin(phase)
    v = cosine * real - sine * imaginary + point.g
    return v, (v, sine * real + cosine * imaginary)


def lss(point: Point, rates: Array) -> Array:
    """½(g + Jᵀ(JᵀJ + λI)⁻¹Jᵀg), with λ = 10⁻⁴(1 − exp(−‖g‖²)) (Mazumdar, Jordan and Sastry 2019)."""
    g, J, Jt = point.g, point.J, point.Jt
    descent, squared = Jt(g), g @ g
    # J is singular on a simplex. A λ that rounding loses beside JᵀJ would leave the system singular too.
    least = jnp.where(descent @ descent > 0, 1e-14 * (descent @ descent) / jnp.where(squared > 0, squared, 1), 1)
    damping = jnp.maximum(-1e-4 * jnp.expm1(-squared), least)
    return (g + Jt(inverse(lambda u: Jt(J(u)) + damping * u, len(g), positive=True)(descent))) / 2


def stackelberg(point: Point, rates: Array, eta: Array) -> Array:
    """The total derivative for the leaders, or else the first player (Fiez, Chasnov and Ratliff 2020)."""
    model = point.model
    return leading_field(point, model.leads if model.leads.any() else model.owners == 0, eta)


def best_response(point: Point, rates: Array) -> Array:
    """x minus every player's best reply to it (Cournot 1838)."""
    landscape = point.landscape
    return point.x - landscape.coordinates.of(
        best_reply(landscape.functions, point.actions(point.x), point.params), point.params
    )


def _shaped(point: Point, alpha: Array) -> Array:
    """αχ, where each opponent's step has its own α."""
    return point.shaping(lambda effect: alpha * effect)


def _conjectured(point: Point, rates: Array) -> Array:
    return Conjectures(point, rates=rates).field


def _consistently(point: Point, rates: Array, slopes: Array) -> tuple[Array, Array]:
    conjectures = Conjectures(point, slopes, rates=rates)
    updated = conjectures.consistent_slopes()
    # Where the others' reaction is undefined, a player keeps what it believed.
    return conjectures.field, jnp.where(jnp.isfinite(updated), updated, slopes)


def file_rule(model: Model) -> Rule:
    """The game's own conjectures or leaders."""
    if any(conjecture.kind == "consistent" for conjecture in model.conjectures):
        return Rule(_consistently, memory=lambda model: np.zeros((model.size, model.size)))
    if model.leads.any():
        return Rule(lambda point, rates: leading_field(point, model.leads))
    return Rule(_conjectured if model.is_conjectural else simgrad)


def stated_rule(model: Model, name: str, defaults: Mapping[str, float | None]) -> Rule:
    """A `rule` statement. Its arguments are single numbers, so `alpha` defaults to the mean rate."""
    term = model.rules[name].term

    def direction(point: Point, rates: Array, /, **arguments: Array) -> Array:
        vectors: dict[str, Array] = {
            vector: getattr(point, vector) for vector in ("g", "chi") if vector in term.names("input")
        }
        products = {product: lambda u, product=product: getattr(point, product)(u) for product in ("J", "Jt", "Jo")}
        inputs = {name: jnp.mean(value) for name, value in arguments.items()} | vectors
        return point.landscape.functions.value(
            term, point.actions(point.x), point.params, input=inputs, product=products
        )

    return Rule(direction, defaults)


ALPHA = {"alpha": THE_RATE}
RULES = {
    "simgrad": Rule(simgrad),
    "altgrad": Rule(altgrad, uses_rate=True),
    "implicit": Rule(implicit, {"eta": 0.0}),
    "gradconj": Rule(lola, ALPHA),
    "lola": Rule(lola, ALPHA),
    "fastconj": Rule(lookahead, ALPHA, mixes=True),
    "lookahead": Rule(lookahead, ALPHA, mixes=True),
    "taylor_lola": Rule(taylor_lola, ALPHA),
    "exact_lola": Rule(exact_lola, ALPHA),
    "sos": Rule(sos, {**ALPHA, "a": 0.5, "b": 0.1}, mixes=True),
    "sga": Rule(sga, {"alpha": 1.0}, mixes=True),
    "consensus": Rule(consensus, ALPHA, mixes=True),
    "cgd": Rule(cgd, ALPHA, mixes=True),
    "extragradient": Rule(extragradient, uses_rate=True),
    "optimistic": Rule(optimistic, memory=lambda model: (np.zeros(model.size), np.zeros(()))),
    "momentum": Rule(momentum, {"beta": None, "phase": 0.0}, lambda model: (np.zeros(model.size),) * 2),
    "lss": Rule(lss, mixes=True),
    "stackelberg": Rule(stackelberg, {"eta": 0.0}),
    "best_response": Rule(best_response, jumps=True),
}
