// The twins of problems/trials.py, conditioning.py and patterning.py. An observation is a bit set.

struct Trials {
    enum { ISI, ITI, FIRST_FREE_PURPOSE };
    int isi, isi_spread, iti_min, iti_max, cs_duration, us_duration, distractor_duration;
    Stream stream;
    int clock, us_onset, length;

    INLINE explicit Trials(const Word* params) {
        auto steps = [&](int at) { return int(rintf(number(params, at))); };
        isi = steps(param::problem_isi);
        isi_spread = steps(param::problem_isi_spread);
        iti_min = steps(param::problem_iti_min);
        iti_max = steps(param::problem_iti_max);
        cs_duration = steps(param::problem_cs_duration);
        us_duration = steps(param::problem_us_duration);
        distractor_duration = steps(param::problem_distractor_duration);
    }

    template <class Move> INLINE void transfer(Move move) {
        move(stream.high, carry::state_problem_stream_high);
        move(stream.low, carry::state_problem_stream_low);
        move(clock, carry::state_problem_trial_clock);
        move(us_onset, carry::state_problem_trial_us_onset);
        move(length, carry::state_problem_trial_length);
    }

    INLINE void tick() {
        if (++clock < length) return;
        clock = 0;
        us_onset = isi - isi_spread + below(stream.bits(ISI), 2 * isi_spread + 1);
        length = us_onset + iti_min + below(stream.bits(ITI), iti_max - iti_min + 1);
    }

    INLINE bool us_is_due() const { return clock >= us_onset && clock < us_onset + us_duration; }
};

#if !PATTERNING

struct Problem : Trials {
    float rate[places(DISTRACTORS)];
    int steps_left[places(DISTRACTORS)];

    INLINE explicit Problem(const Word* params) : Trials(params) {
        float first = number(params, param::problem_distractor_rate);
        each<0, DISTRACTORS>([&](int k, int j) { rate[k] = first * (1.0f / (j + 1)); });
    }

    template <class Move> INLINE void transfer(Move move) {
        Trials::transfer(move);
        each<0, DISTRACTORS>([&](int k, int j) {
            move.own(steps_left[k], carry::state_problem_stimuli + j);
        });
    }

    INLINE Word step() {
        tick();
        Word draw = stream.bits(FIRST_FREE_PURPOSE);
        Word distractors = bit_set<0, DISTRACTORS>([&](int k, int j) {
            int fresh = uniform(Stream::nth(draw, j)) < rate[k] ? distractor_duration : 0;
            steps_left[k] = steps_left[k] > 0 ? steps_left[k] - 1 : fresh;
            return steps_left[k] > 0;
        });
        stream.advance();
        return Word(us_is_due()) | Word(clock < cs_duration) << 1 | distractors << 2;
    }
};

#else

struct Problem : Trials {
    enum { MATCH = FIRST_FREE_PURPOSE, WHICH, FLIP, DISTRACT };
    static constexpr Word CS_BITS = ((1u << CS) - 1) << 1;
    float pattern_probability, noise, distractor_probability;
    const Word* patterns;  // read once a trial, so they stay in memory
    int cue_kind;
    bool rewarded;
    Word shown = 0;

    INLINE explicit Problem(const Word* params) : Trials(params) {
        pattern_probability = number(params, param::problem_pattern_probability);
        noise = number(params, param::problem_noise);
        distractor_probability = number(params, param::problem_distractor_probability);
    }

    template <class Move> INLINE void transfer(Move move) {
        Trials::transfer(move);
        move(cue_kind, carry::state_problem_cue_kind);
        move(rewarded, carry::state_problem_rewarded);
        patterns = move.words + carry::state_problem_stimuli_patterns;
        shown = bit_set<0, INPUTS>([&](int, int j) {
            bool on = shown >> j & 1;
            move.own(on, carry::state_problem_stimuli_shown + j);
            return on;
        });
    }

    INLINE void draw_cue() {
        bool matches = uniform(stream.bits(MATCH)) < pattern_probability;
        int code;
        if (matches) {
            code = patterns[below(stream.bits(WHICH), PATTERNS)];
        } else {
            int rank = code = below(stream.bits(WHICH), (1 << CS) - PATTERNS);
            for (int p = 0; p < PATTERNS; ++p) code += int(patterns[p]) - p <= rank;
        }
        Word draw = stream.bits(DISTRACT);
        Word distractors = bit_set<0, DISTRACTORS>([&](int, int j) {
            return uniform(Stream::nth(draw, j)) < distractor_probability;
        });
        cue_kind = matches;
        rewarded = matches != (uniform(stream.bits(FLIP)) < noise);
        shown = Word(code) << 1 | distractors << (1 + CS);
    }

    INLINE Word step() {
        tick();
        if (clock == 0) draw_cue();
        stream.advance();
        Word on = (clock < cs_duration ? CS_BITS : 0) | (clock < distractor_duration ? ~CS_BITS : 0);
        return Word(rewarded && us_is_due()) | (shown & on);
    }
};

#endif
