/* A plain, single-threaded C implementation of docs/algorithm.md: the speed baseline, and a second
 * opinion on error levels. Its random numbers differ from JAX's, so compare means over runs.
 *
 *   cc -O3 -march=native -ffast-math yardstick.c -o yardstick -lm
 *   ./yardstick runs=8 trials=5000 [patterning=1] [isi=20] [alpha=0.05] ...   (keys: read_config)
 *
 * Prints one JSON line. "final_rmsre" covers the last tenth of a run. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_SLOTS = 1100, DISTRACTORS = 10, US_BIT = 1, PATTERN = 7 };

typedef struct {
    int patterning, isi, traces, imprints, trials, runs, seed;
    int per_round, period, weighted, onsets, weakest_first, need_positive, inherit, frozen;
    float gamma, lambda, alpha, theta, mu, protect;
} Config;

/* ---- random numbers (SplitMix64) ---- */

static uint64_t next_bits(uint64_t *rng) {
    uint64_t z = *rng += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}
static float uniform(uint64_t *rng) { return (next_bits(rng) >> 40) * 0x1p-24f; }
static int below(uint64_t *rng, int n) { return (next_bits(rng) >> 32) * n >> 32; }
static float normal(uint64_t *rng) {
    return sqrtf(-2 * logf(1 - uniform(rng))) * cosf(6.2831853f * uniform(rng));
}

/* ---- the two problems; an observation is a bit set: US, CSs, distractors ---- */

typedef struct {
    uint64_t rng;
    uint32_t cue;
    int clock, length, rewarded, remaining[DISTRACTORS];
} Problem;

static uint32_t observe(Problem *p, const Config *c) {
    if (p->clock == p->length) {
        p->clock = 0;
        p->length = c->isi + 80 + below(&p->rng, 41);
        p->rewarded = !c->patterning || below(&p->rng, 2);
        p->cue = 2;
        if (c->patterning) {
            int stimuli = PATTERN;
            while (!p->rewarded && stimuli == PATTERN) stimuli = below(&p->rng, 64);
            p->cue = stimuli << 1 | below(&p->rng, 1 << DISTRACTORS) << 7;
        }
    }
    uint32_t bits = p->clock < 4 ? p->cue : 0;
    if (p->rewarded && p->clock >= c->isi && p->clock < c->isi + 2) bits |= US_BIT;
    for (int k = 0; k < DISTRACTORS && !c->patterning; k++) {
        if (p->remaining[k]) p->remaining[k]--;
        else if (uniform(&p->rng) < 0.1f / (k + 1)) p->remaining[k] = 4;
        if (p->remaining[k]) bits |= 4u << k;
    }
    p->clock++;
    return bits;
}

/* ---- the agent; slots are laid out as traces, imprints, inputs, bias ---- */

typedef struct { int start, size, live; float median, cutoff; } Pool;

typedef struct {
    uint64_t rng;
    int inputs, first_input, slots;
    Pool traces, imprints;
    uint32_t last_observation, care[MAX_SLOTS], want[MAX_SLOTS];
    int source[MAX_SLOTS], live[MAX_SLOTS], dependants[MAX_SLOTS];
    float f[MAX_SLOTS], w[MAX_SLOTS], z[MAX_SLOTS], h[MAX_SLOTS], beta[MAX_SLOTS];
    float utility[MAX_SLOTS], decay[MAX_SLOTS];
} Agent;

/* The k-th smallest (from 0) of n non-negative values, walking there from a guess. */
static float kth_smallest(const float *u, int n, int k, float guess) {
    for (;;) {
        int less = 0, at_most = 0;
        float under = 0, over = 1e30f;
        for (int i = 0; i < n; i++) less += u[i] < guess, at_most += u[i] <= guess;
        if (less <= k && k < at_most) return guess;
        if (less > k) for (int i = 0; i < n; i++) under = fmaxf(under, u[i] < guess ? u[i] : 0);
        else for (int i = 0; i < n; i++) over = fminf(over, u[i] > guess ? u[i] : 1e30f);
        guess = less > k ? under : over;
    }
}

static void clear_slot(Agent *a, const Config *c, int i) {
    a->f[i] = a->w[i] = a->z[i] = a->h[i] = a->utility[i] = 0;
    a->beta[i] = logf(c->alpha);
    a->decay[i] = 1;
    a->live[i] = 0;
}

static int claim_slot(Agent *a, Pool *pool) {
    int i = pool->start;
    while (a->live[i]) i++;
    a->live[i] = 1;
    a->utility[i] = pool->median;
    pool->live++;
    return i;
}

static void test_pool(Agent *a, const Config *c, Pool *pool) {
    if (!pool->size) return;
    const float *u = a->utility + pool->start;
    int exposed = (int)ceilf((1 - c->protect) * pool->size - 1e-3f), eligible[MAX_SLOTS], count = 0;
    pool->median = kth_smallest(u, pool->size, (pool->size - 1) / 2, pool->median);
    if (pool->live < pool->size || !exposed) return;
    pool->cutoff = exposed - 1 == (pool->size - 1) / 2
        ? pool->median : kth_smallest(u, pool->size, exposed - 1, pool->cutoff);
    for (int i = pool->start; i < pool->start + pool->size; i++) {
        eligible[count] = i;
        count += (a->utility[i] <= pool->cutoff) & !a->dependants[i];
    }
    for (int removed = 0; removed < c->per_round && count; removed++) {
        int pick = below(&a->rng, count);
        for (int j = 0; j < count && c->weakest_first; j++)
            if (a->utility[eligible[j]] < a->utility[eligible[pick]]) pick = j;
        int i = eligible[pick];
        eligible[pick] = eligible[--count];
        float activation = a->f[i];
        clear_slot(a, c, i);
        if (pool == &a->traces) {
            a->dependants[a->source[i]]--;
            if (c->inherit) a->f[i] = activation; /* the slot is refilled within this step */
        }
        pool->live--;
    }
}

static int draw_source(Agent *a, const Config *c) {
    int n = a->first_input + a->inputs, source = -1;
    float total = 0;
    for (int i = 0; i < n && c->weighted; i++) total += fabsf(a->w[i]);
    if (total > 0) {
        float left = uniform(&a->rng) * total;
        for (int i = 0; i < n && left >= 0; i++)
            if (a->w[i] != 0) source = i, left -= fabsf(a->w[i]);
    } else if (!c->weighted) {
        do source = below(&a->rng, n); while (!a->live[source]);
    }
    return source;
}

static void generate_traces(Agent *a, const Config *c, int count) {
    while (count-- && a->traces.live < a->traces.size) {
        int source = draw_source(a, c);
        if (source < 0) return;
        int i = claim_slot(a, &a->traces);
        a->source[i] = source;
        a->dependants[source]++;
        a->decay[i] = uniform(&a->rng);
    }
}

static void generate_imprints(Agent *a, const Config *c, uint32_t events) {
    const float *w = a->w + a->first_input;
    Pool *pool = &a->imprints;
    int m = a->inputs - 1;
    float total = 0;
    for (int j = 1; j <= m; j++) total += fabsf(w[j]);
    for (int tries = 0; tries < c->per_round && pool->live < pool->size; tries++) {
        uint32_t care = 0;
        for (int j = 1; j <= m && total > 0; j++)
            if (fabsf(w[j]) / total > (1 + normal(&a->rng)) / m) care |= 1u << j;
        if (!care) while (__builtin_popcount(care) < 7) care |= 2u << below(&a->rng, m);
        int rejected = c->need_positive && !(care & events);
        for (int i = pool->start; i < pool->start + pool->size; i++)
            rejected |= a->live[i] && a->care[i] == care && a->want[i] == (care & events);
        if (rejected) continue;
        int i = claim_slot(a, pool);
        a->care[i] = care;
        a->want[i] = care & events;
    }
}

static float step(Agent *a, const Config *c, uint32_t observation) {
    uint32_t events = c->onsets ? observation & ~a->last_observation : observation;
    a->last_observation = observation;
    if (events & ~US_BIT && a->imprints.live < a->imprints.size) generate_imprints(a, c, events);

    float before[MAX_SLOTS], x[MAX_SLOTS], y = 0, y_before = 0;
    int n = a->slots, traces = a->traces.size, first_input = a->first_input;
    memcpy(before, a->f, n * sizeof(float));
    memcpy(x, a->f, first_input * sizeof(float));
    for (int j = 0; j < a->inputs; j++) {
        x[first_input + j] = events >> j & 1;
        a->f[first_input + j] = observation >> j & 1;
    }
    for (int i = 0; i < traces; i++) a->f[i] = a->decay[i] * x[i] + (1 - a->decay[i]) * x[a->source[i]];
    for (int i = traces; i < first_input; i++) a->f[i] = a->live[i] & ((events & a->care[i]) == a->want[i]);
    a->f[n - 1] = 1;

    for (int i = 0; i < n; i++) y += a->w[i] * a->f[i], y_before += a->w[i] * before[i];
    float delta = (observation & US_BIT) + c->gamma * y - y_before;
    float fade = c->gamma * c->lambda, theta = c->theta, mu = c->mu;
    for (int i = 0; i < n; i++) {
        a->beta[i] += theta * delta * a->z[i] * a->h[i];
        a->z[i] = fade * a->z[i] + before[i];
        float move = expf(a->beta[i]) * a->z[i];
        a->w[i] += move * delta;
        a->h[i] = a->h[i] * fmaxf(0, 1 - move * before[i]) + move * delta;
        a->utility[i] = mu * a->utility[i] + (1 - mu) * fabsf(a->w[i]);
    }
    return y;
}

static void search(Agent *a, const Config *c, long t) {
    if (t % c->period == 0) {
        test_pool(a, c, &a->imprints);
        test_pool(a, c, &a->traces);
    }
    generate_traces(a, c, c->per_round);
}

/* ---- one run ---- */

/* Reads the bits, because -ffast-math assumes that NaN never happens. */
static int has_diverged(const Agent *a) {
    uint32_t bits, largest = 0;
    for (int i = 0; i < a->slots; i++) {
        memcpy(&bits, &a->w[i], sizeof bits);
        bits &= 0x7fffffff;
        largest = bits > largest ? bits : largest;
    }
    return largest > 0x501502f9; /* 1e10 */
}

/* Returns the steps taken: fewer than asked if the run diverged. */
static long run(const Config *c, int seed, long steps, double *msre, double *final_msre) {
    static Agent a;
    Problem problem = {.rng = 0x632be59bd9b4e019u * (2 * seed + 1)};
    memset(&a, 0, sizeof a);
    a.rng = 0xd1342543de82ef95u * (2 * seed + 2);
    a.inputs = 1 + (c->patterning ? 6 : 1) + DISTRACTORS;
    a.traces = (Pool){.start = 0, .size = c->traces};
    a.imprints = (Pool){.start = c->traces, .size = c->imprints};
    a.first_input = c->traces + c->imprints;
    a.slots = a.first_input + a.inputs + 1;
    for (int i = 0; i < a.slots; i++) clear_slot(&a, c, i), a.live[i] = i >= a.first_input;
    if (c->frozen) generate_traces(&a, c, c->traces);

    float *predictions = malloc(steps * sizeof(float));
    uint8_t *cumulants = malloc(steps);
    long t = 0;
    for (; t < steps; t++) {
        uint32_t observation = observe(&problem, c);
        predictions[t] = step(&a, c, observation);
        cumulants[t] = observation & US_BIT;
        if (has_diverged(&a)) break;
        if (!c->frozen) search(&a, c, t);
    }
    double future = 0;
    *msre = *final_msre = 0;
    for (long i = t - 1; i >= 0; i--) {
        double error = (predictions[i] - future) * (predictions[i] - future);
        *msre += error / steps;
        if (i >= steps - steps / 10) *final_msre += error / (steps / 10);
        future = cumulants[i] + c->gamma * future;
    }
    free(predictions), free(cumulants);
    return t;
}

static int used_arguments;

static double argument(char **argv, const char *key, double fallback) {
    size_t length = strlen(key);
    while (*++argv)
        if (!strncmp(*argv, key, length) && (*argv)[length] == '=')
            fallback = atof(*argv + length + 1), used_arguments++;
    return fallback;
}

static Config read_config(char **argv) {
    Config c;
    c.patterning = argument(argv, "patterning", 0);
    c.isi = argument(argv, "isi", 10);
    c.traces = argument(argv, "traces", c.patterning ? 200 : 10 * c.isi);
    c.imprints = argument(argv, "imprints", c.patterning ? 60 : 0);
    c.trials = argument(argv, "trials", 20000);
    c.runs = argument(argv, "runs", 4);
    c.seed = argument(argv, "seed", 0);
    c.per_round = argument(argv, "per_round", 2);
    c.period = argument(argv, "period", 1);
    c.frozen = argument(argv, "frozen", 0);
    if (c.frozen) c.imprints = 0;
    c.weighted = argument(argv, "weighted", 0) && !c.frozen;
    c.onsets = argument(argv, "onsets", 1);
    c.weakest_first = argument(argv, "weakest_first", 0);
    c.need_positive = argument(argv, "need_positive", 1);
    c.inherit = argument(argv, "inherit", 0);
    c.gamma = argument(argv, "gamma", 1 - 1.0 / c.isi);
    c.lambda = argument(argv, "lambda", 0.9);
    c.alpha = argument(argv, "alpha", 0.01);
    c.theta = argument(argv, "theta", 0.01);
    c.mu = argument(argv, "mu", 0.99);
    c.protect = argument(argv, "protect", 0.5);
    return c;
}

int main(int argc, char **argv) {
    Config c = read_config(argv);
    int sizes_fit = c.traces >= 0 && c.imprints >= 0 && c.traces + c.imprints <= MAX_SLOTS - 20;
    int counts_positive = c.period > 0 && c.runs > 0 && c.trials > 0 && c.isi > 0 && c.per_round > 0;
    if (used_arguments != argc - 1 || !sizes_fit || !counts_positive || c.protect < 0 || c.protect > 1) {
        fputs("usage: yardstick key=value ...  (keys: read_config; at most 1080 slots; protect in [0, 1])\n", stderr);
        return 2;
    }
    long steps = (long)c.trials * (c.isi + 100), taken = 0;
    double msre_sum = 0, final_sum = 0, final_squares = 0, msre, final_msre;
    int finished = 0;
    for (int r = 0; r < c.runs; r++) {
        long t = run(&c, c.seed + r, steps, &msre, &final_msre);
        taken += t;
        if (t < steps) continue;
        finished++;
        msre_sum += msre, final_sum += sqrt(final_msre), final_squares += final_msre;
    }
    printf("{\"runs\": %d, \"diverged\": %d, ", c.runs, c.runs - finished);
    if (finished) {
        double mean = final_sum / finished, variance = fmax(0, final_squares / finished - mean * mean);
        printf("\"msre\": %.5g, \"final_rmsre\": %.4g, \"final_rmsre_se\": %.2g, ", msre_sum / finished,
               mean, sqrt(variance / fmax(1, finished - 1)));
    }
    printf("\"ns_per_step\": %.0f}\n", 1e9 * clock() / CLOCKS_PER_SEC / taken);
}
