// A chunk of bins: the twin of `Engine.advance_lane`, for a prediction job.

// The twin of `ReturnError`.
struct Tally {
    float constant, linear, quadratic, offset, gain, prediction;

    template <class Move> INLINE void transfer(Move move) {
        move(constant, carry::tally_constant);
        move(linear, carry::tally_linear);
        move(quadratic, carry::tally_quadratic);
        move(offset, carry::tally_offset);
        move(gain, carry::tally_gain);
        move(prediction, carry::tally_prediction);
    }

    INLINE void update(float discount, float cumulant, float latest) {
        float d = fmaf(discount - 1, latest, cumulant) + (latest - prediction);
        constant = fmaf(fmaf(quadratic, d, 2 * linear), d, constant);
        linear = discount * fmaf(quadratic, d, linear);
        quadratic = fmaf(discount * discount, quadratic, 1.0f);
        offset = fmaf(gain, d, offset);
        gain *= discount;
        prediction = latest;
    }

    INLINE void close_bin(Store store) {
        const float numbers[] = {constant, linear, quadratic, offset, gain};
        UNROLL for (int i = 0; i < 5; ++i) store(numbers[i], bin::return_error + i);
        constant = linear = quadratic = offset = 0;
        gain = 1;
    }
};

INLINE void record_step(Store store, const Agent& agent, float prediction, float td_error) {
    Word observation = agent.last_observation;
    store(prediction, record::prediction);
    store(td_error, record::td_error);
    store(float(observation & 1), record::cumulant);
    each<0, INPUTS>([&](int, int j) { store.own(float(observation >> j & 1), record::observation + j); });
    each<0, ROWS>([&](int k, int i) { store.own(agent.features[k], record::features + i); });
}

// Each array has a row for each run, but `lengths`. `bins` comes zeroed. With `recorded_steps`,
// there is one bin, and `records` has that many rows for each run.
INLINE void advance_run(long long run, const Word* all_params, Word* carries, const int* lengths,
                        Word* bins, Word* records, int num_bins, int recorded_steps) {
    const Word* params = all_params + run * param::WORDS;
    Word* words = carries + run * carry::WORDS;
    SHARED Tables tables;
    Agent agent(params, words, tables);
    Problem problem(params);
    Tally tally;
    problem.transfer(Load{words});
    tally.transfer(Load{words});
    bool stopped = words[carry::diverged], diverged = words[carry::state_diverged];
    float discount = number(params, param::discount);

    for (int b = 0; b < num_bins; ++b) {
        Store store{bins + (run * num_bins + b) * bin::WORDS};
        if (int length = stopped ? 0 : lengths[b]) {
            for (int t = 0; t < length; ++t) {
                Word observation = problem.step();
                float td_error, prediction = agent.learn(tables, observation, td_error);
                if (recorded_steps) {
                    Store row{records + (run * recorded_steps + t) * record::WORDS};
                    record_step(row, agent, prediction, td_error);
                }
                agent.search(tables);
                tally.update(discount, observation & 1, prediction);
                diverged |= magnitude_bits(prediction) >= 0x7F800000;
            }
            tally.close_bin(store);
            stopped = diverged |= agent.close_bin(tables);
        }
        store(stopped, bin::diverged);
    }

    synchronize();  // every thread has read the scalars that the first now overwrites
    Store store{words};
    agent.transfer(store, tables);
    problem.transfer(store);
    tally.transfer(store);
    store(stopped, carry::diverged);
    store(diverged, carry::state_diverged);
}

#if WARP

extern "C" __global__ void __launch_bounds__(THREADS)
advance(const Word* params, Word* carries, const int* lengths, Word* bins, Word* records,
        int num_bins, int recorded_steps) {
    advance_run(blockIdx.x, params, carries, lengths, bins, records, num_bins, recorded_steps);
}

#else

// Flattened, since a loop that still calls its lambda does not vectorise.
extern "C" __attribute__((flatten)) void
advance(const Word* params, Word* carries, const int* lengths, Word* bins, Word* records,
        int num_bins, int recorded_steps, int num_runs) {
#ifdef __SSE__  // as XLA does: fading traces become subnormal, which is slow
    Word mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | 0x8040);
#endif
    for (int run = 0; run < num_runs; ++run)
        advance_run(run, params, carries, lengths, bins, records, num_bins, recorded_steps);
#ifdef __SSE__
    __builtin_ia32_ldmxcsr(mode);
#endif
}

#endif
