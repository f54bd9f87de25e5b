// The twin of agents/thesis/agent.py and search.py, for a stream with no missing values.

// The arrays that are indexed by a row known only at run time. All but `signals` are read and
// written by the row's owner alone, so only `signals` needs a barrier.
struct Tables {
    float signals[BIAS_ROW];
    int source[TRACES + 1];
    float decay[TRACES + 1];
    Word selected[IMPRINTS + 1], required[IMPRINTS + 1];
    int dependants[FIRST_INPUT + 1];
    int age[FIRST_INPUT + 1];  // less the steps taken in this bin, so that a step need not touch it
};

struct Agent {
    enum { TRACE_REMOVAL, IMPRINT_REMOVAL, SOURCE, DECAY, SELECTION_NOISE, FALLBACK, PURPOSES };
    float discount, step_size, meta_step_size, lambda, utility_decay, selection_noise;
    Rows features, weights, eligibility, log_gain, meta_trace, utility;
    Pool<0, TRACES> traces;
    Pool<TRACES, FIRST_INPUT> imprints;
    Stream stream;
    Word last_observation = 0;
    float last_discount;
    int phase;
    int steps = 0;           // in this bin
    int largest_weight = 0;  // of this thread in this bin, as magnitude bits

    INLINE Agent(const Word* params, const Word* words, Tables& tables) {
        discount = number(params, param::agent_discount);
        step_size = number(params, param::agent_step_size);
        meta_step_size = number(params, param::agent_meta_step_size);
        lambda = number(params, param::agent_lambda);
        utility_decay = number(params, param::agent_utility_decay);
        selection_noise = number(params, param::agent_selection_noise);
        transfer(Load{words}, tables);
        float protection = number(params, param::agent_protection);
        traces.set_limits(number(params, param::agent_trace_capacity), protection);
        imprints.set_limits(number(params, param::agent_imprint_capacity), protection);
    }

    template <class Move, int BEGIN, int END>
    INLINE void transfer(Move move, Tables& tables, Pool<BEGIN, END>& pool, PoolWords at) {
        move(pool.reach, at.reach);
        UNROLL for (int h = 0; h < REMOVE_PER_ROUND; ++h) move(pool.holes[h], at.holes + h);
        move(pool.median, at.median);
        move(pool.cutoff, at.cutoff);
        each<BEGIN, END>([&](int k, int i) {
            move.own(utility[k], at.utility + i - BEGIN);
            move.own(tables.age[i], at.age + i - BEGIN);
            move.own(tables.dependants[i], at.dependants + i - BEGIN);
        });
    }

    template <class Move> INLINE void transfer(Move move, Tables& tables) {
        using namespace carry;
#define POOL_WORDS(P) \
    PoolWords{P##_occupancy_reach, P##_occupancy_holes_0, P##_median, P##_cutoff, \
              P##_utility, P##_age, P##_dependants}
        transfer(move, tables, traces, POOL_WORDS(state_agent_structure_trace_pool));
        transfer(move, tables, imprints, POOL_WORDS(state_agent_structure_imprint_pool));
        move(stream.high, state_agent_stream_high);
        move(stream.low, state_agent_stream_low);
        move(last_discount, state_agent_discount);
        move(phase, state_agent_phase);
        each<0, ROWS>([&](int k, int i) {
            move.own(features[k], state_agent_features + i);
            move.own(weights[k], state_agent_learner_weights + i);
            move.own(eligibility[k], state_agent_learner_eligibility + i);
            move.own(log_gain[k], state_agent_learner_log_gain + i);
            move.own(meta_trace[k], state_agent_learner_meta_trace + i);
        });
        each<0, TRACES>([&](int, int i) {
            move.own(tables.source[i], state_agent_structure_traces_source + i);
            move.own(tables.decay[i], state_agent_structure_traces_decay + i);
        });
        each<TRACES, FIRST_INPUT>([&](int, int i) {
            move.own(tables.selected[i - TRACES], state_agent_structure_imprints_selected + i - TRACES);
            move.own(tables.required[i - TRACES], state_agent_structure_imprints_required + i - TRACES);
        });
        last_observation = bit_set<0, INPUTS>([&](int, int j) {
            float value = last_observation >> j & 1;
            move.own(value, state_agent_inputs_observation + j);
            return value != 0;
        });
        float cumulant = last_observation & 1;
        move(cumulant, state_agent_inputs_cumulant);
    }

    // Returns whether a weight has diverged in the bin.
    INLINE bool close_bin(Tables& tables) {
        each<0, FIRST_INPUT>([&](int, int i) {
            tables.age[i] = lesser(tables.age[i], OLDEST - steps) + steps;
        });
        steps = 0;
        return team_max(largest_weight) > magnitude_bits(1e10f);
    }

    // Steps 1 to 5 of docs/algorithm.md. Returns the prediction.
    INLINE float learn(Tables& tables, Word observation, float& td_error) {
        Word events = ONSETS ? observation & ~last_observation : observation;
        last_observation = observation;
        if (IMPRINTS && events & IMPRINTABLE) add_imprints(tables, events);

        Rows before;
        each<0, ROWS>([&](int k, int) { before[k] = features[k]; });
        synchronize();
        each<0, FIRST_INPUT>([&](int k, int i) { tables.signals[i] = features[k]; });
        each<FIRST_INPUT, BIAS_ROW>([&](int k, int i) {
            tables.signals[i] = int(events >> (i - FIRST_INPUT) & 1);
            features[k] = int(observation >> (i - FIRST_INPUT) & 1);
        });
        synchronize();
        each<0, TRACES>([&](int k, int i) {
            float decay = tables.decay[i];
            features[k] = fmaf(decay, before[k], (1 - decay) * tables.signals[tables.source[i]]);
        });
        each<TRACES, FIRST_INPUT>([&](int k, int i) {
            Word selected = tables.selected[i - TRACES], required = tables.required[i - TRACES];
            Word wrong = (events & selected) ^ required;
            features[k] = EXACT_IMPRINTS ? !wrong : count_ones(wrong) < count_ones(selected & ~required);
        });
        each<BIAS_ROW, ROWS>([&](int k, int) { features[k] = BIAS; });

        float prediction = dot<ROWS>(weights, features);
        float error = fmaf(discount, prediction, float(observation & 1)) - dot<ROWS>(weights, before);
        float fading = last_discount * lambda, meta_error = meta_step_size * error;
        int largest = largest_weight;
        each<0, ROWS>([&](int k, int) {
            log_gain[k] = fmaf(meta_error * eligibility[k], meta_trace[k], log_gain[k]);
            eligibility[k] = fmaf(fading, eligibility[k], before[k]);
            float direction = step_size * exponential(log_gain[k]) * eligibility[k];
            float kept = fmaf(-direction, before[k], 1.0f);
            meta_trace[k] = fmaf(meta_trace[k], kept < 0 ? 0 : kept, direction * error);
            weights[k] = fmaf(direction, error, weights[k]);
            largest = greater(largest, magnitude_bits(weights[k]));
        });
        each<0, FIRST_INPUT>([&](int k, int) {
            utility[k] = fmaf(utility_decay, utility[k], (1 - utility_decay) * fabsf(weights[k]));
        });
        largest_weight = largest;
        last_discount = discount;
        ++steps;
        td_error = error;
        return prediction;
    }

    // Steps 6 and 7, which end the step.
    INLINE void search(Tables& tables) {
        bool test_due = PERIOD == 1 || phase == 0;
        if (!FIXED && (test_due || traces.has_room())) replace_features(tables, test_due);
        stream.advance();
        phase = phase + 1 < PERIOD ? phase + 1 : 0;
    }

    INLINE void replace_features(Tables& tables, bool test_due) {
        if constexpr (IMPRINTS > 0) {
            if (imprints.cull(utility, tables.dependants, stream.bits(IMPRINT_REMOVAL), test_due)) {
                UNROLL for (int slot : imprints.holes) {
                    if (slot == NONE) continue;
                    forget<TRACES, FIRST_INPUT>(TRACES + slot);
                    put<TRACES, FIRST_INPUT>(features, TRACES + slot, 0.0f);
                    if (owns(TRACES + slot)) tables.selected[slot] = 0, tables.required[slot] = ~0u;
                }
            }
        }
        if constexpr (TRACES > 0) {
            bool culled = traces.cull(utility, tables.dependants, stream.bits(TRACE_REMOVAL), test_due);
            if (culled) {
                UNROLL for (int row : traces.holes) {
                    if (row == NONE) continue;
                    forget<0, TRACES>(row);
                    if (!INHERIT) put<0, TRACES>(features, row, 0.0f);
                    if (owns(row)) tables.decay[row] = 1;
                    count_dependant(tables, from_owner(row, owns(row) ? tables.source[row] : 0), -1);
                }
            }
            for (int attempt = 0; attempt < GENERATE_PER_ROUND && traces.has_room(); ++attempt)
                add_trace(tables, attempt * PURPOSES);
            if (INHERIT && culled) {  // only a slot that is refilled at once keeps its activation
                UNROLL for (int row : traces.holes)
                    if (row != NONE) put<0, TRACES>(features, row, 0.0f);
            }
        }
    }

    template <int BEGIN, int END> INLINE void forget(int row) {
        put<BEGIN, END>(weights, row, 0.0f);
        put<BEGIN, END>(eligibility, row, 0.0f);
        put<BEGIN, END>(log_gain, row, 0.0f);
        put<BEGIN, END>(meta_trace, row, 0.0f);
        put<BEGIN, END>(utility, row, 0.0f);
    }

    template <int BEGIN, int END> INLINE int fill(Tables& tables, Pool<BEGIN, END>& pool) {
        int row = pool.claim_row();
        put<BEGIN, END>(utility, row, pool.median);
        if (owns(row)) tables.age[row] = -steps;
        return row;
    }

    static INLINE void count_dependant(Tables& tables, int source, int change) {
        if (source < FIRST_INPUT && owns(source)) tables.dependants[source] += change;
    }

    INLINE void add_trace(Tables& tables, int purposes) {
        Word draw = stream.bits(purposes + SOURCE);
        int source = WEIGHTED ? weighted_source(draw) : uniform_source(draw);
        if (source == NONE) return;
        int row = fill(tables, traces);
        float decay = uniform(stream.bits(purposes + DECAY));
        if (owns(row)) tables.source[row] = source, tables.decay[row] = decay;
        count_dependant(tables, source, +1);
    }

    INLINE int uniform_source(Word draw) const {
        int num_traces = traces.num_live(), num_slots = num_traces + imprints.num_live();
        int rank = below(draw, num_slots + INPUTS);
        if (rank < num_traces) return traces.nth_live_row(rank);
        if (IMPRINTS && rank < num_slots) return imprints.nth_live_row(rank - num_traces);
        return FIRST_INPUT + rank - num_slots;
    }

    INLINE int weighted_source(Word draw) const {
        constexpr int POSITION = position_bits(BIAS_ROW);
        int winner = NONE;
        each<0, BIAS_ROW>([&](int k, int i) {
            float speed = weights[k] / logarithm(uniform(Stream::nth(draw, i)));
            int ticket = (magnitude_bits(speed) & ~POSITION) | i;
            winner = greater(winner, ticket | -int(weights[k] == 0));
        });
        winner = team_max(winner);
        return winner == NONE ? NONE : winner & POSITION;
    }

    INLINE void add_imprints(Tables& tables, Word on) {
        for (int attempt = 0; attempt < GENERATE_PER_ROUND && imprints.has_room(); ++attempt) {
            Word selected = select_inputs(attempt * PURPOSES), required = selected & on, known = 0;
            each<TRACES, FIRST_INPUT>([&](int, int i) {
                int slot = i - TRACES;
                known |= (tables.selected[slot] == selected) & (tables.required[slot] == required);
            });
            if (team_or(known) || !(NEED_POSITIVE ? required : selected)) continue;
            int row = fill(tables, imprints);
            if (owns(row)) tables.selected[row - TRACES] = selected, tables.required[row - TRACES] = required;
        }
    }

    INLINE Word select_inputs(int purposes) const {
        float total = 0;
        each<FIRST_INPUT, BIAS_ROW>([&](int k, int i) {
            if (IMPRINTABLE >> (i - FIRST_INPUT) & 1) total += fabsf(weights[k]);
        });
        total = team_sum(total);
        Word noise = stream.bits(purposes + SELECTION_NOISE);
        Word selected = IMPRINTABLE & bit_set<FIRST_INPUT, INPUTS>([&](int k, int j) {
            float bar = fmaf(selection_noise, normal(Stream::nth(noise, j)), 1.0f) * total;
            return fabsf(weights[k]) * count_ones(IMPRINTABLE) > bar;
        });
        if (selected) return selected;
        Word lots = stream.bits(purposes + FALLBACK);
        return IMPRINTABLE & bit_set<0, INPUTS>([&](int, int j) {
            int ahead = 0, own = lot(Stream::nth(lots, j));
            for (int other = 0; other < INPUTS; ++other)
                ahead += (IMPRINTABLE >> other & 1) & (lot(Stream::nth(lots, other)) > own);
            return ahead < FALLBACK_INPUTS;
        });
    }
};
