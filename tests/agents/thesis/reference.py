"""docs/algorithm.md in slow, obvious NumPy. It shares no code with the package.

Random choices come from `choices`, which hands out the same raw numbers that the agent draws.
"""

import math

import numpy as np


class Reference:
    def __init__(self, agent, params):
        self.agent = agent
        self.p = {name: float(value) for name, value in params._asdict().items()}
        self.first_input = agent.max_traces + agent.max_imprints
        size = self.first_input + agent.num_inputs + 1
        self.inputs = list(range(self.first_input, size - 1))
        self.pools = {
            "traces": range(int(self.p["trace_capacity"])),
            "imprints": range(agent.max_traces, agent.max_traces + int(self.p["imprint_capacity"])),
        }
        self.traces = {}  # slot: (source, decay)
        self.imprints = {}  # slot: {input: whether it must be on}
        self.f, self.w, self.z, self.h, self.u = np.zeros((5, size))
        self.beta = np.full(size, math.log(self.p["step_size"]))
        self.median = {"traces": 0.0, "imprints": 0.0}
        self.observation = np.zeros(agent.num_inputs)
        self.t = 0
        self.removed = {"traces": 0, "imprints": 0}

    def step(self, observation, cumulant, choices, rounded_utility):
        """`rounded_utility` is step 5's result in float32, so near-ties rank as the agent's."""
        agent, p = self.agent, self.p
        replaced = set()
        events = np.maximum(observation - self.observation, 0) if agent.onsets else observation
        self.observation = observation

        replaced |= self.generate_imprints(events, choices)

        before, self.f = self.f, np.zeros_like(self.f)
        for slot, (source, decay) in self.traces.items():
            x = events[source - self.first_input] if source in self.inputs else before[source]
            self.f[slot] = decay * before[slot] + (1 - decay) * x
        for slot, pattern in self.imprints.items():
            if agent.exact_imprints:
                self.f[slot] = all(bool(events[j]) == on for j, on in pattern.items())
            else:
                v = {j: 1 if on else -1 for j, on in pattern.items()}
                self.f[slot] = sum(v[j] * events[j] for j in v) > sum(v.values())
        self.f[self.inputs] = observation
        self.f[-1] = agent.bias
        features = self.f.copy()

        prediction = self.w @ self.f
        delta = cumulant + p["discount"] * prediction - self.w @ before
        self.beta += p["meta_step_size"] * delta * self.z * self.h
        self.z = p["discount"] * p["lambda_"] * self.z + before
        alpha = np.exp(self.beta)
        self.w += alpha * delta * self.z
        self.h = self.h * np.maximum(0, 1 - alpha * before * self.z) + alpha * delta * self.z

        slots = slice(self.first_input)
        mu = p["utility_decay"]
        self.u[slots] = mu * self.u[slots] + (1 - mu) * np.abs(self.w[slots])
        np.testing.assert_allclose(rounded_utility, self.u, rtol=1e-3, atol=2e-6)
        self.u = rounded_utility.astype(float)

        if not agent.fixed:
            emptied = set()
            if self.t % agent.period == 0:
                emptied |= self.test("imprints", self.imprints, choices["imprint_removal"])
                emptied |= self.test("traces", self.traces, choices["trace_removal"])
            made = self.generate_traces(choices)
            for slot in made & emptied if agent.inherit else ():
                self.f[slot] = features[slot]
            replaced |= emptied | made
        self.t += 1
        return prediction, delta, features, replaced

    def free(self, pool, table):
        return [slot for slot in self.pools[pool] if slot not in table]

    def generate_imprints(self, events, choices):
        agent, made = self.agent, set()
        allowed = [j for j in range(agent.num_inputs) if j not in agent.not_imprintable]
        if not any(events[allowed]):
            return made
        weight = {j: abs(self.w[self.first_input + j]) for j in allowed}
        m, total = len(allowed), sum(weight.values())
        for attempt in range(agent.generate_per_round):
            if not self.free("imprints", self.imprints):
                break
            epsilon = choices["selection_noise"][attempt] * self.p["selection_noise"] / m
            selected = [j for j in allowed if total and weight[j] / total > 1 / m + epsilon[j]]
            if not selected:
                lots = choices["fallback"][attempt]
                selected = sorted(allowed, key=lambda j: -lots[j])[: agent.fallback_inputs]
            pattern = {j: bool(events[j]) for j in selected}
            if not pattern or pattern in self.imprints.values():
                continue
            if agent.need_positive and not any(pattern.values()):
                continue
            slot = self.free("imprints", self.imprints)[0]
            self.imprints[slot] = pattern
            self.u[slot] = self.median["imprints"]
            made.add(slot)
        return made

    def test(self, pool, table, lots):
        slots = self.pools[pool]
        if not slots:
            return set()
        ranked = sorted(self.u[slots])
        self.median[pool] = ranked[(len(slots) - 1) // 2]
        exposed = math.ceil((1 - self.p["protection"]) * len(slots) - 1e-3)
        if self.free(pool, table) or exposed <= 0:
            return set()
        sources = {source for source, _ in self.traces.values()}
        eligible = [i for i in slots if self.u[i] <= ranked[exposed - 1] and i not in sources]
        eligible.sort(key=lambda i: -lots[i - slots[0]])
        if self.agent.weakest_first:
            eligible.sort(key=lambda i: self.u[i])
        doomed = eligible[: self.agent.remove_per_round]
        for slot in doomed:
            del table[slot]
            self.f[slot] = self.w[slot] = self.z[slot] = self.h[slot] = self.u[slot] = 0
            self.beta[slot] = math.log(self.p["step_size"])
        self.removed[pool] += len(doomed)
        return set(doomed)

    def generate_traces(self, choices):
        made = set()
        for attempt in range(self.agent.generate_per_round):
            if not self.free("traces", self.traces):
                break
            candidates = sorted([*self.traces, *self.imprints, *self.inputs])
            if not self.agent.weighted:
                source = candidates[int(choices["source"][attempt] * np.float32(len(candidates)))]
            elif any(self.w[candidates]):
                waits = choices["source_waits"][attempt]
                source = max(candidates, key=lambda i: abs(self.w[i]) / waits[i])
            else:
                break
            slot = self.free("traces", self.traces)[0]
            self.traces[slot] = source, float(choices["decay"][attempt])
            self.u[slot] = self.median["traces"]
            made.add(slot)
        return made
