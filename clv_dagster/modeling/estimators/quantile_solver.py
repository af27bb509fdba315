"""Exact linear quantile regression, by the interior-point method of Portnoy and Koenker (1997)."""

import numpy as np

MAX_ITERATIONS = 100
TOLERANCE = 1e-11  # the duality gap per row, for a target scaled to unit variance


def solve_quantile(design: np.ndarray, target: np.ndarray, tau: float) -> np.ndarray:
    """The coefficients that minimize the check loss. `design` must have orthogonal columns of similar norm.

    Each row has a dual variable `a` in [0, 1], which converges to 1 above the fit and to 0 below it. Newton
    steps keep `a` feasible while driving the complementarity products `a * below` and `(1 - a) * above` to
    zero, where `above - below` is the row's residual.
    """
    rows, columns = design.shape
    beta = np.linalg.lstsq(design, target)[0]
    residual = target - design @ beta
    slack = np.stack([np.full(rows, 1 - tau), np.full(rows, tau)])  # a and 1 - a
    residual_parts = np.stack([-residual, residual]).clip(0) + np.abs(residual).mean()  # below and above
    signs = np.array([[1.0], [-1.0]])

    for _ in range(MAX_ITERATIONS):
        gap = np.vdot(slack, residual_parts) / rows
        if gap < TOLERANCE:
            break
        ratio = residual_parts / slack
        weight = 1 / (ratio[0] + ratio[1])
        normal = (design.T * weight) @ design
        # Tied rows can make the normal equations singular, which the ridge prevents.
        normal += 1e-14 * normal.trace() * np.eye(columns)

        # Mehrotra's predictor-corrector: an affine step, then one centered by the gap that it attains.
        right_hand_side = -residual_parts
        for is_predictor in (True, False):
            net_residual = right_hand_side[0] - right_hand_side[1]
            d_beta = np.linalg.solve(normal, design.T @ (weight * net_residual))
            d_slack = signs * (weight * (net_residual - design @ d_beta))
            d_parts = right_hand_side - ratio * d_slack
            primal, dual = _compute_step_length(slack, d_slack), _compute_step_length(residual_parts, d_parts)
            next_slack, next_parts = slack + primal * d_slack, residual_parts + dual * d_parts
            if is_predictor:
                affine_gap = np.vdot(next_slack, next_parts) / rows
                right_hand_side = (
                    gap / 2 * (affine_gap / gap) ** 3 - d_slack * d_parts
                ) / slack - residual_parts
        slack, residual_parts, beta = next_slack, next_parts, beta + dual * d_beta
    return beta


def _compute_step_length(values: np.ndarray, change: np.ndarray) -> float:
    """The longest step, up to 1, that keeps `values` positive."""
    return 0.999 / max(0.999, -(change / values).min())
