"""`Agent.v1`'s features and learner in plain NumPy, from docs/default-agent.md.

The search's choices are random, so each round's new features are read from the agent.
"""

import numpy as np


def within_reach(x, low, high):
    reach = (high - low) / 4
    return min(max(x, low - reach), high + reach) if reach else x


class Scaler:
    """One input."""

    def __init__(self):
        self.count, self.on = 0, False

    def read(self, x):
        if not self.count:
            self.mean = self.low = self.high = self.off_level = self.on_level = x
        self.count += 1
        span, value = self.high - self.low, within_reach(x, self.low, self.high)
        self.mean += (value - self.mean) / self.count
        self.low, self.high = min(value, self.low + span / 1e5), max(value, self.high - span / 1e5)
        low, high, near = (
            self.off_level,
            self.on_level,
            within_reach(x, self.off_level, self.on_level),
        )
        if low < x < high:
            low += 0.1 * ((high - x) / (high - low)) ** 3 * (x - low)
            high -= 0.1 * ((x - self.off_level) / (high - self.off_level)) ** 3 * (high - x)
        low, high = self.off_level, self.on_level = min(low, near), max(high, near)
        self.on = high > low and x > low + (0.4 if self.on else 0.6) * (high - low)
        span, value = self.high - self.low, within_reach(x, self.low, self.high)
        return (value - self.mean) / span if span else 0.0


class Features:
    def __init__(self, agent):
        self.first_input = agent.max_traces + agent.max_imprints
        self.scalers = [Scaler() for _ in range(agent.num_inputs)]
        self.f, self.on, self.when, self.t = np.zeros(agent.num_features), set(), {}, 0

    def step(self, observation, made):
        """`made` says what each slot holds."""
        self.t += 1
        old, f = self.f, np.zeros_like(self.f)
        f[self.first_input :] = [*map(Scaler.read, self.scalers, observation.tolist()), 1]
        signs = np.array([1 if scaler.on else -1 for scaler in self.scalers])
        on = set(self.first_input + np.flatnonzero(signs > 0))
        is_imprint = made.pattern.any(axis=1)
        for row in np.flatnonzero(is_imprint):
            gate = made.source[row]
            if np.all(made.pattern[row] * signs >= 0) and (gate < 0 or old[gate] > 0.01):
                f[row] = 1
                on.add(row)
        self.when |= {(row, 1): self.t for row in on - self.on}
        self.when |= {(row, -1): self.t for row in self.on - on}
        for row in np.flatnonzero((made.source >= 0) & ~is_imprint):
            source, decay = made.source[row], made.decay[row]
            if not made.edge[row]:
                is_trace = source < self.first_input and not is_imprint[source]
                f[row] = decay * old[row] + (1 - decay) * (old if is_trace else f)[source]
                continue
            start = self.when.get((source, made.edge[row]))
            if start and self.when.get((made.stop[row], made.stop_edge[row]), 0) <= start:
                f[row] = max(0, 1 - abs(self.t - start - made.delay[row]) / made.width[row])
        self.f, self.on = f, on
        return old, f.copy()

    def forget(self, rows):
        self.f[rows] = 0
        self.on -= set(rows)
        self.when = {event: t for event, t in self.when.items() if event[0] not in rows}


class Learner:
    ROWS = "w w_bar z alpha admitted n m v p g1 g2 g d1 d2"

    def __init__(self, params, trusted):
        self.p_ = {name: float(value) for name, value in params._asdict().items()}
        for name in self.ROWS.split():
            setattr(self, name, np.zeros(len(trusted)))
        self.admitted[trusted], self.alpha[trusted] = 1, self.p_["step_size"]
        self.cumulants, self.steps, self.admissions = [], 0, 0
        self.last_value = self.gap_trace = self.covariance = self.variance = 0.0

    def step(self, old, f, cumulant):
        gamma = self.p_["discount"]
        x, x_old = f - self.m, old - old[-1] * self.m
        value, gap = self.w @ x, (self.w_bar - self.w) @ x
        share = np.clip(self.covariance / self.variance, 0, 1) if self.variance > 1e-18 else 0
        level = np.mean(self.cumulants or 0) / (1 - gamma)
        self.cumulants.append(float(cumulant))
        target = cumulant - np.mean(self.cumulants) + gamma * value
        delta = target - self.w @ x_old
        self.z = gamma * self.p_["lambda_"] * self.z + x_old
        bound = max(1, 2 * np.sum(self.alpha * np.abs(self.z * x_old)))
        self.w += delta * self.alpha * self.z / bound
        self.g, self.d1, self.d2 = self.g + delta * self.z, self.d1 + x, self.d2 + x * x
        self.covariance = 0.9999 * self.covariance + (target - self.last_value) * self.gap_trace
        self.variance = 0.9999 * self.variance + gap**2
        self.last_value, self.gap_trace = value, gamma * self.gap_trace + gap
        self.steps += 1
        return level + value + share * gap

    def review(self):
        p, count, shift = self.p_, self.admitted.sum(), np.zeros_like(self.m)
        for i in range(len(self.w)):
            self.n[i] += 1
            self.v[i] += max(1 / self.n[i], 0.01) * (self.d2[i] / self.steps - self.v[i])
            self.p[i] += p["annealing"] * self.d2[i]
            g, noise = self.g[i], 0
            if self.admitted[i]:
                self.g2[i] = 0.97**2 * self.g2[i] + g * g
                agreement = g * self.g1[i] / self.g2[i] if self.g2[i] else 0
                self.p[i] *= np.exp(-np.clip(5 * p["meta_step_size"] * agreement, -1, 1))
                self.g1[i] = 0.97 * self.g1[i] + g
                noise = np.sqrt((1 - 0.97**2) * self.g2[i])
            else:
                self.g1[i], self.g2[i] = self.g1[i] + g, self.g2[i] + g * g
                if self.g2[i] > 1e-36 and self.g1[i] ** 2 > p["significance"] * self.g2[i]:
                    self.admitted[i], self.g1[i] = 1, 0
                    self.g2[i] /= self.n[i] * (1 - 0.97**2)
                    self.admissions += 1
            self.p[i] = min(self.p[i], p["annealing"] * self.v[i] * self.n[i] * self.steps)
            slowing = 1 / p["step_size"] + 20 * count * self.v[i] + self.p[i]
            self.alpha[i] = self.admitted[i] / slowing
            if i < len(self.w) - 1:
                pull = p["sparsity"] * self.alpha[i] * noise
                self.w[i] = np.sign(self.w[i]) * max(0, abs(self.w[i]) - pull)
                shift[i] = max(1 / self.n[i], 0.002) * self.d1[i] / self.steps
        self.w_bar += np.clip(10 / self.n[-1], 0.005, 1) * (self.w - self.w_bar)
        for weights in (self.w, self.w_bar):
            weights[-1] += weights @ shift
        self.m += shift
        self.g, self.d1, self.d2, self.steps = 0 * self.g, 0 * self.g, 0 * self.g, 0

    def forget(self, rows):
        for name in self.ROWS.split():
            getattr(self, name)[rows] = 0
